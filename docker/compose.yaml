# Two gates that share their limits through Redis, in front of the demo scraper,
# and a runner for their jobs.  The scraper's network is internal, so its only way
# out is a gate's egress proxy.  Each proxy listens on that network alone.
#
#     export SCRAPEGATE_ADMIN_TOKEN=$(openssl rand -hex 32)
#     docker compose -f docker/compose.yaml up --build

name: scrapegate

x-gate: &gate
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment: &settings
    SCRAPEGATE_UPSTREAM: scraper:3000
    SCRAPEGATE_REDIS_URL: redis://redis:6379
    SCRAPEGATE_SCRAPE_URL: http://gate1:8080/api/v1/scrape
    SCRAPEGATE_ACCOUNTS_FILE: /etc/scrapegate/accounts.json
    SCRAPEGATE_ADMIN_TOKEN: ${SCRAPEGATE_ADMIN_TOKEN:?make one with openssl rand -hex 32}
    SCRAPEGATE_METRICS_TOKEN: ${SCRAPEGATE_METRICS_TOKEN:-}
  volumes:
    - ../demo/accounts.json:/etc/scrapegate/accounts.json:ro
    - spool:/var/spool/scrapegate
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 190s
  # A gate resolves these names when it starts.
  depends_on:
    redis: { condition: service_healthy, restart: true }
    scraper: { condition: service_started, restart: true }

services:
  gate1:
    <<: *gate
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *settings
      SCRAPEGATE_EGRESS: egress1:3128
    networks:
      default:
      store:
      scraping: { aliases: [egress1] }

  gate2:
    <<: *gate
    ports: ["127.0.0.1:8081:8080"]
    environment:
      <<: *settings
      SCRAPEGATE_EGRESS: egress2:3128
    networks:
      default:
      store:
      scraping: { aliases: [egress2] }

  runner:
    <<: *gate
    command: [scrapegate, runner]
    environment:
      SCRAPEGATE_ADMIN: http://gate1:8080/scrapegate/admin
      SCRAPEGATE_TOKEN_FILE: ""
      SCRAPEGATE_TOKEN: ${SCRAPEGATE_ADMIN_TOKEN}
    volumes: ["spool:/var/spool/scrapegate"]
    networks: [default]
    stop_signal: SIGTERM
    healthcheck:
      test: [CMD, scrapegate, health]
    depends_on: [gate1]

  # The scraper fetches what customers name, so it shares no network with Redis.
  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    networks: [store]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  scraper:
    image: python:3-slim
    user: nobody
    init: true
    working_dir: /demo
    volumes: ["../demo:/demo:ro"]
    networks: [scraping]
    restart: unless-stopped
    command:
      - python3
      - -c
      - |
        from http.server import ThreadingHTTPServer
        from scraper import Scraper
        ThreadingHTTPServer(("0.0.0.0", 3000), Scraper).serve_forever()

networks:
  store:
    internal: true
  scraping:
    internal: true

volumes:
  redis:
  spool:
