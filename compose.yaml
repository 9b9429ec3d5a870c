# One node and its three servers on one machine. docs/installing.md shows how to make .env and the first admin.
name: doorbuster

services:
  node:
    build: .
    # Any DOORBUSTER_* setting in it reaches the node.
    env_file: .env
    environment:
      DOORBUSTER_DATABASE_URL: postgres://doorbuster:${POSTGRES_PASSWORD}@postgres/doorbuster
      DOORBUSTER_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379
      DOORBUSTER_AMQP_URL: amqp://doorbuster:${RABBITMQ_PASSWORD}@rabbitmq/%2f
      DOORBUSTER_SECRET: ${DOORBUSTER_SECRET:?put it in .env, as docs/installing.md shows}
    ports:
      - ${PUBLISH_AT:-127.0.0.1:8080}:8080
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
      rabbitmq: { condition: service_healthy }
    restart: unless-stopped
    # A node drains for `shutdown_delay` plus 20 s.
    stop_grace_period: 60s
    ulimits:
      nofile: 131072
    sysctls:
      net.core.somaxconn: 65535
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:18
    # The first two are PostgreSQL's defaults. They stand here because every promise rests on them.
    command:
      - postgres
      - --fsync=on
      - --synchronous_commit=on
      - --max_wal_size=4GB
      - --shared_buffers=256MB
      - --log_error_verbosity=terse
    environment:
      POSTGRES_USER: doorbuster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env, as docs/installing.md shows}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that the image runs during its first set-up answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=doorbuster]
      interval: 5s
      start_period: 2m
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 256mb

  redis:
    image: redis:8.8
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?put it in .env, as docs/installing.md shows}
      - --maxmemory-policy
      - noeviction
      - --appendonly
      - "yes"
      - --save
      - ""
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 2m
    restart: unless-stopped

  rabbitmq:
    image: rabbitmq:4.2
    # RabbitMQ files its data under the host's name, which would otherwise change with each container.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: doorbuster
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?put it in .env, as docs/installing.md shows}
    configs:
      - source: rabbitmq
        target: /etc/rabbitmq/conf.d/20-doorbuster.conf
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      # The port opens last. RabbitMQ's own tools would start an Erlang VM for each check.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 5s
      start_period: 2m
    restart: unless-stopped
    stop_grace_period: 60s

configs:
  rabbitmq:
    # Quorum queues keep this log in memory too, and a memory alarm stops the sale.
    content: |
      raft.wal_max_size_bytes = 67108864

volumes:
  postgres:
  redis:
  rabbitmq:
