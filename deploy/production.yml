# Real use: no samples, and an agent that receives flow exports.
#   docker compose -f docker-compose.yml -f deploy/production.yml up -d
name: flowcube-production  # Volumes of its own, so that samples never mix with real data.

services:
  samples: !reset null
  switch: !reset null

  kafka:
    ports: ["127.0.0.1:9094:9094"]

  server:
    depends_on: !override
      clickhouse: {condition: service_healthy}

  agent:
    # Docker's port forwarding can replace a datagram's source address, which is how an exporter is known.
    network_mode: host
    configs: !override
      - {source: agent, target: /workspace/flowcube.yaml}

configs:
  server:
    content: |
      store: {url: "http://clickhouse:8123", user: flowcube, password: {file: /secrets/store/password}}
      kafka:
        brokers: kafka:9092
        sasl: {mechanism: PLAIN, user: flowcube, password: {file: /secrets/agent/kafka-password}}
      server:
        host: 0.0.0.0
        tokens: {agent: {file: /secrets/agent/token}}
  agent:
    content: |
      remote: {url: "http://127.0.0.1:${FLOWCUBE_PORT:-8470}", token: {file: /secrets/agent/token}}
      kafka:
        brokers: 127.0.0.1:9094
        sasl: {mechanism: PLAIN, user: flowcube, password: {file: /secrets/agent/kafka-password}}
      agent:
        exports: ["0.0.0.0:2055", "0.0.0.0:4739", "0.0.0.0:6343"]
