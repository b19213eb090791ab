services:
  setup:
    build:
      args: {BASE_IMAGE: stand-in/python, NODE_IMAGE: stand-in/node}
  kafka: {image: stand-in/kafka}
  clickhouse: {image: stand-in/clickhouse}
  switch: {image: stand-in/p4c}
