# The whole system on one machine, with every port on loopback. See docs/deployment.md.
name: aspire

x-aspire: &aspire
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on: [kafka, registry]
  configs: [{source: aspire, target: /etc/aspire/aspire.toml}]
  environment:
    ASPIRE_CONFIG: /etc/aspire/aspire.toml
    PUBLISH_TOKEN: ${PUBLISH_TOKEN:?make one with openssl rand -hex 32}
    OPERATE_TOKEN: ${OPERATE_TOKEN:?make one with openssl rand -hex 32}

services:
  sidecar:
    <<: *aspire
    command: [sidecar]
    ports: ["127.0.0.1:7410:7410"]
    volumes: ["sidecar:/var/lib/aspire"]

  stats:
    <<: *aspire
    command: [stats]
    ports: ["127.0.0.1:7411:7411"]

  trigger:
    <<: *aspire
    command: [trigger]
    ports: ["127.0.0.1:7412:7412"]

  dashboard:
    <<: *aspire
    command: [dashboard]
    ports: ["127.0.0.1:7400:7400"]
    volumes: ["dashboard:/var/lib/aspire"]

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

  # It keeps schemas in memory. The services register theirs again after it restarts.
  registry:
    image: apicurio/apicurio-registry-mem:2.3.1.Final
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.42.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  alertmanager:
    image: prom/alertmanager:v0.25.0
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./deploy/alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for the user admin}
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/aspire.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/aspire.yml:ro
      - ./deploy/grafana/aspire.json:/etc/grafana/dashboards/aspire.json:ro

configs:
  aspire: {file: deploy/compose/aspire.toml}

volumes: {sidecar: {}, dashboard: {}, kafka: {}, prometheus: {}, alertmanager: {}}
