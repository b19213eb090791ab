# The whole pipeline, with sample traffic. deploy/production.yml turns it to real use; see docs/deployment.md.
name: flowcube

x-service: &service
  restart: unless-stopped
  logging: {driver: local}

x-flowcube: &flowcube
  <<: *service
  image: flowcube:local
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-patience: &patience
  interval: 5s
  timeout: 10s
  start_period: 10m

x-answers-metrics: &answers-metrics
  <<: *patience
  test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9470"]

services:
  setup:
    <<: *flowcube
    build: .
    command: python /deploy/first_start.py
    restart: "no"
    network_mode: none
    volumes:
      - workspace:/workspace
      - agent-secrets:/secrets/agent
      - store-secrets:/secrets/store
      - grafana-secrets:/secrets/grafana

  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    attach: false
    depends_on:
      setup: {condition: service_completed_successfully}
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: BROKER
      # Only the listeners with a password can be reached from outside the container.
      KAFKA_LISTENERS: CONTROLLER://127.0.0.1:9093,BROKER://127.0.0.1:9091,COMPOSE://:9092,HOST://:9094
      KAFKA_ADVERTISED_LISTENERS: BROKER://127.0.0.1:9091,COMPOSE://kafka:9092,HOST://127.0.0.1:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,BROKER:PLAINTEXT,COMPOSE:SASL_PLAINTEXT,HOST:SASL_PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_OPTS: -Djava.security.auth.login.config=/etc/kafka/secrets/kafka.jaas
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
      - agent-secrets:/etc/kafka/secrets:ro,nocopy
    healthcheck:
      <<: *patience
      test: [CMD, bash, -c, </dev/tcp/127.0.0.1/9092]

  clickhouse:
    <<: *service
    image: clickhouse/clickhouse-server:26.11.2.4
    attach: false
    depends_on:
      setup: {condition: service_completed_successfully}
    environment:
      CLICKHOUSE_USER: flowcube
      CLICKHOUSE_PASSWORD_FILE: /docker-entrypoint-initdb.d/password
      CLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT: 1
    volumes:
      - clickhouse:/var/lib/clickhouse
      - store-secrets:/docker-entrypoint-initdb.d:ro,nocopy
    stop_grace_period: 1m
    healthcheck:
      <<: *patience
      # By its name: while the image sets up users, a temporary server answers on loopback.
      test: wget -q -O /dev/null --no-proxy http://clickhouse:8123/ping

  server:
    <<: *flowcube
    command: flowcube serve --no-agent --no-collector
    attach: false
    depends_on:
      clickhouse: {condition: service_healthy}
      samples: {condition: service_healthy}
    ports: ["127.0.0.1:${FLOWCUBE_PORT:-8470}:8470"]
    configs: &server-settings
      - {source: server, target: /workspace/flowcube.yaml}
    volumes:
      - workspace:/workspace
      - agent-secrets:/secrets/agent:ro
      - store-secrets:/secrets/store:ro
    healthcheck:
      <<: *patience
      test: [CMD, bash, -c, 'exec 3<>/dev/tcp/127.0.0.1/8470; printf "GET /healthz HTTP/1.0\r\n\r\n" >&3; grep -qx ok <&3']

  sign-in:
    <<: *flowcube
    command: [sh, -ec, 'token=$$(flowcube token); echo "flowcube is at http://127.0.0.1:${FLOWCUBE_PORT:-8470}/#token=$$token"']
    restart: "no"
    logging: {driver: none}  # The token reaches the terminal, and no log.
    network_mode: none
    depends_on:
      server: {condition: service_healthy}
    volumes: ["workspace:/workspace"]

  collector:
    <<: *flowcube
    command: flowcube collect --metrics-port 9470
    depends_on:
      kafka: {condition: service_healthy}
      server: {condition: service_healthy}
    configs: *server-settings
    volumes:
      - agent-secrets:/secrets/agent:ro
      - store-secrets:/secrets/store:ro
    healthcheck: *answers-metrics

  agent:
    <<: *flowcube
    # Docker gives capabilities only to root, so the agent starts as root and at once becomes flowcube, with one.
    user: root
    cap_add: [NET_RAW, SETUID, SETGID]
    entrypoint: setpriv --reuid flowcube --regid flowcube --clear-groups --inh-caps +net_raw --ambient-caps +net_raw
    command: flowcube agent --name local --metrics-port 9470
    depends_on:
      kafka: {condition: service_healthy}
      server: {condition: service_healthy}
    environment: {HOME: /home/flowcube}
    configs:
      - {source: agent, target: /workspace/flowcube.yaml}
      - {source: compiler, target: /usr/local/bin/p4c-bm2-ss, mode: 0555}
    volumes:
      - agent:/workspace
      - agent-secrets:/secrets/agent:ro
      - lab:/lab
    healthcheck: *answers-metrics

  samples:
    <<: *flowcube
    command: python /deploy/samples.py
    depends_on:
      clickhouse: {condition: service_healthy}
    configs: *server-settings
    volumes:
      - workspace:/workspace
      - store-secrets:/secrets/store:ro
      - lab:/lab
    healthcheck:
      <<: *patience
      test: test -e .flowcube/samples.network

  # Nothing depends on it, so the rest runs where amd64 programs cannot.
  switch:
    <<: *service
    image: p4lang/p4c:1.2.5.16
    platform: linux/amd64
    init: true
    command: python3 /switch.py
    network_mode: none  # bmv2's Thrift port has no login.
    cap_add: [NET_ADMIN]
    device_cgroup_rules: ["c 10:200 rwm"]  # Tap interfaces.
    depends_on:
      setup: {condition: service_completed_successfully}
    volumes:
      - ./deploy/switch.py:/switch.py:ro,z
      - lab:/lab
    healthcheck:
      <<: *patience
      test: find /tmp/forwarded -mmin -1 | grep -q .

  grafana:
    <<: *service
    image: grafana/grafana:13.2.3
    profiles: [grafana]
    attach: false
    entrypoint: [sh, -c, "CLICKHOUSE_PASSWORD=$$(cat /secrets/clickhouse-password) exec /run.sh"]
    depends_on:
      server: {condition: service_healthy}
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_PLUGINS_PREINSTALL_SYNC: grafana-clickhouse-datasource@4.20.0
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/admin-password
      CLICKHOUSE_HOST: clickhouse
      CLICKHOUSE_USER: grafana
    volumes:
      - grafana:/var/lib/grafana
      - grafana-secrets:/secrets:ro,nocopy
      - ./dashboards/grafana/provisioning:/etc/grafana/provisioning:ro,z
    healthcheck:
      <<: *patience
      test: wget -q -O /dev/null http://127.0.0.1:3000/api/health

configs:
  server:
    content: |
      store: {url: "http://clickhouse:8123", user: flowcube, password: {file: /secrets/store/password}}
      kafka:
        brokers: kafka:9092
        sasl: {mechanism: PLAIN, user: flowcube, password: {file: /secrets/agent/kafka-password}}
      server:
        host: 0.0.0.0
        names: server
        tokens: {agent: {file: /secrets/agent/token}}
        notice: All traffic here is made up. The devices lab-host and lab-switch count real packets; the others are simulated.
  agent:
    content: |
      remote: {url: "http://server:8470", token: {file: /secrets/agent/token}}
      kafka:
        brokers: kafka:9092
        sasl: {mechanism: PLAIN, user: flowcube, password: {file: /secrets/agent/kafka-password}}
  compiler:
    content: |
      #!/bin/sh
      exec python /deploy/switch.py compile "$$@"

volumes:
  workspace:
  agent:
  kafka:
  clickhouse:
  grafana:
  lab:
  agent-secrets:
  store-secrets:
  grafana-secrets:
