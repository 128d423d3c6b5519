# Switchboard on PostgreSQL. docs/install.md says what goes in .env and in workspace/, beside this file.
name: switchboard

services:
  switchboard:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        BINARY: ${BINARY:-source}
    env_file: .env
    environment:
      # The database is on a network that only these two containers are on.
      DATABASE_URL: postgres://switchboard:${POSTGRES_PASSWORD:?put the output of openssl rand -hex 16 in .env}@postgres/switchboard?sslmode=disable
      SECRETS_ENCRYPTION_KEY: ${SECRETS_ENCRYPTION_KEY:?put the output of openssl rand -hex 32 in .env}
    ports:
      # For a proxy on this machine, which adds TLS.
      - 127.0.0.1:3000:3000
    volumes:
      - ./workspace:/workspace:ro
      - data:/data
    networks: [default, database]
    depends_on:
      postgres:
        condition: service_healthy
    restart: unless-stopped
    # It reaps what apps' processes leave behind.
    init: true
    # A write in flight has a minute to finish.
    stop_grace_period: 90s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: switchboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      # Over TCP, since the server that first makes the database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=switchboard]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  database:
    internal: true

volumes:
  data:
  postgres:
