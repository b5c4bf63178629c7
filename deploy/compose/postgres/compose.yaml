# Two nodes with every role, on PostgreSQL. Put a load balancer in front of both ports.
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

services:
  first:
    <<: *node
    ports: ["127.0.0.1:8420:8420"]

  second:
    <<: *node
    ports: ["127.0.0.1:8421:8420"]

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

volumes:
  postgres:
