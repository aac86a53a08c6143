# A fleet on one machine. See docs/operations.md.
#
#   docker compose up -d --build --scale worker=4
#   docker compose run --rm -T seeder fetch --job prices - < urls.txt > prices.jsonl
name: fetchpoint

x-program: &program
  image: fetchpoint:local
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: [/tmp] # large bodies pass through it
  healthcheck: {disable: true} # the image's own is a worker's

x-worker-environment: &worker-environment
  FETCHPOINT_NATS: nats://nats:4222
  FETCHPOINT_REDIS: redis://redis:6379
  FETCHPOINT_METRICS: 0.0.0.0:9420
  FETCHPOINT_LOG_FORMAT: json
  FETCHPOINT_GRACE: 30s
  FETCHPOINT_ALLOW_NET: ${FETCHPOINT_ALLOW_NET:-}

services:
  nats:
    image: nats:2.15.3-alpine
    command: [nats-server, -c, /etc/fetchpoint/server.conf, --store_dir, /data, --addr, 0.0.0.0, --port, "4222", --http_port, "8222"]
    environment:
      GOMEMLIMIT: 750MiB # its heap otherwise grows with its block cache
      GOGC: "300" # below that limit, memory is cheaper than collecting
    mem_limit: 2g
    volumes: ["nats:/data", "./deployments/nats:/etc/fetchpoint:ro"]
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 2m
    stop_grace_period: 1m
    restart: unless-stopped

  # Redis saves nothing: workers rebuild it from NATS.
  redis:
    image: redis:7.4.6-alpine
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --save, "", --maxmemory, 768mb, --maxmemory-policy, noeviction]
    mem_limit: 1g
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
    restart: unless-stopped

  worker: &worker
    <<: *program
    build: {context: ., dockerfile: deployments/Dockerfile, target: small}
    command: [worker]
    environment: *worker-environment
    init: true
    mem_limit: 1g
    healthcheck:
      test: [CMD, worker, health]
      interval: 10s
    stop_grace_period: 45s
    restart: unless-stopped
    depends_on:
      nats: {condition: service_healthy}
      redis: {condition: service_healthy}

  browser-worker:
    <<: *worker
    profiles: [browser]
    image: fetchpoint:local-chromium
    build: {context: ., dockerfile: deployments/Dockerfile, target: chromium}
    mem_limit: 3g
    shm_size: 512m
    # Chromium's own sandbox needs user namespaces, which Docker's default filter forbids.
    security_opt: ["no-new-privileges:true", "seccomp=unconfined"]

  seeder:
    <<: *program
    profiles: [seeder]
    entrypoint: [seeder]
    command: [status]
    environment:
      FETCHPOINT_NATS: nats://nats:4222
    depends_on:
      nats: {condition: service_healthy}

  ui:
    <<: *program
    command: [seeder, ui, --listen, "0.0.0.0:8420", --local-only]
    environment:
      FETCHPOINT_NATS: nats://nats:4222
    ports: ["127.0.0.1:8420:8420"]
    restart: unless-stopped
    depends_on:
      nats: {condition: service_healthy}

  # The API and the console. Without FETCHPOINT_API_TOKEN, `docker compose logs serve` has one.
  serve:
    <<: *program
    command: [seeder, serve, --listen, "0.0.0.0:8421"]
    environment:
      FETCHPOINT_NATS: nats://nats:4222
      FETCHPOINT_API_TOKEN: ${FETCHPOINT_API_TOKEN:-}
    ports: ["127.0.0.1:8421:8421"]
    mem_limit: 1g
    restart: unless-stopped
    depends_on:
      nats: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [metrics]
    volumes: ["./deployments/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

volumes:
  nats:
  prometheus:
