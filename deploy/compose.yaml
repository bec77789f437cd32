# WORKSPACE=/path/from/campus-init OWNER=$(id -u) REDIS_PASSWORD=... docker compose up --scale worker=3
# TARGET=full builds the image with the extras. `docker compose up watch` runs the watch instead of the patrol.
# The servers publish no port, and are reachable only on the stack's own network.
x-crawler: &crawler
  build: { context: .., dockerfile: deploy/Dockerfile, target: "${TARGET:-base}" }
  user: ${OWNER:?}
  volumes: ["${WORKSPACE:?}:/workspace"]
  environment:
    REDIS_URL: redis://redis:6379/0
    REDIS_PASSWORD: ${REDIS_PASSWORD:?}
    ELASTICSEARCH_URL: http://search:9200
  depends_on:
    redis: { condition: service_healthy }
    search: { condition: service_healthy }
  # As process 1, a command would ignore SIGTERM until it has installed a handler.
  init: true
  # A stopping worker completes its requests, which DOWNLOAD_TIMEOUT limits to 60 s.
  stop_grace_period: 2m
  restart: unless-stopped

services:
  patrol:
    <<: *crawler
    command: [campus, patrol, --at, "22:00"]
  worker:
    <<: *crawler
    # It exits when there is no crawl to join, and the restart policy starts it again.
    command: [scrapy, crawl, campus, -a, join=1]
  watch:
    <<: *crawler
    command: [campus, watch]
    profiles: [watch]
  redis:
    image: redis:7
    command: [redis-server, /etc/redis.conf, --requirepass, "${REDIS_PASSWORD:?}"]
    volumes: ["./redis.conf:/etc/redis.conf:ro", "frontier:/data"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      retries: 60
    restart: unless-stopped
  search:
    image: opensearchproject/opensearch:3.5.0
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
    volumes: ["store:/usr/share/opensearch/data"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://localhost:9200"]
      interval: 10s
      retries: 30
    restart: unless-stopped

volumes:
  frontier:
  store:
