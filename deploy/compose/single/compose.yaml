# One process on SQLite.
name: tidings

services:
  tidings:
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
    tmpfs: [/tmp]
    volumes: ["./config:/etc/tidings:ro", "store:/var/lib/tidings"]
    ports: ["127.0.0.1:8420:8420"]

volumes:
  store:
