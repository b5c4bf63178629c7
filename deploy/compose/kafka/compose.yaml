# Roles apart, on PostgreSQL, with lanes on Kafka. Add workers with --scale worker=N.
name: tidings

x-node: &node
  build: { context: ../../.., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  stop_grace_period: 45s
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: [{ path: .env, required: false }]
  environment:
    PUBLIC_URL: ${PUBLIC_URL:-}
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put one of letters and digits in .env}
  tmpfs: [/tmp]
  volumes: ["./config:/etc/tidings:ro"]
  depends_on:
    postgres: { condition: service_healthy }
    kafka: { condition: service_healthy }

services:
  api:
    <<: *node
    command: [serve, --roles, api]
    ports: ["127.0.0.1:8420:8420"]

  router:
    <<: *node
    command: [serve, --roles, "router,scheduler"]

  urgent:
    <<: *node
    command: [serve, --roles, worker, --priorities, transactional]

  worker:
    <<: *node
    command: [serve, --roles, worker]
    deploy: { replicas: 2 }

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    shm_size: 256m
    environment:
      POSTGRES_USER: tidings
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put one of letters and digits in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tidings]
      interval: 2s
      retries: 30

  kafka:
    image: apache/kafka:4.0.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

volumes:
  postgres:
  kafka:
