# `docker compose up` serves the demo. With NEXTPICK_LOG or NEXTPICK_ITEMS in .env, it serves your
# shop. See docs/docker.md.

x-trainer: &trainer
  build:
    context: .
    dockerfile: docker/Dockerfile
    target: trainer
    args:
      PIP_EXTRA_INDEX_URL: ${PIP_EXTRA_INDEX_URL:-}
  environment:
    NEXTPICK_LOG: ${NEXTPICK_LOG:-}
    NEXTPICK_ITEMS: ${NEXTPICK_ITEMS:-}
    NEXTPICK_TRAIN_FLAGS: ${NEXTPICK_TRAIN_FLAGS:-}
    NEXTPICK_RETRAIN_HOURS: ${NEXTPICK_RETRAIN_HOURS:-}
    NEXTPICK_MAX_LOG_EVENTS: ${NEXTPICK_MAX_LOG_EVENTS:-}
  volumes:
    - models:/srv/models
    - archive:/srv/archive
    # A mount needs a source, so ./docker stands in for a path that is not set. It is not read.
    - type: bind
      source: ${NEXTPICK_LOG:-./docker}
      target: /srv/input/log
      read_only: true
    - type: bind
      source: ${NEXTPICK_ITEMS:-./docker}
      target: /srv/input/items
      read_only: true
  networks: [store]
  init: true
  # Root, with the one privilege of reading a log that is private to its owner.
  cap_drop: [ALL]
  cap_add: [DAC_OVERRIDE]

services:
  redis:
    image: redis:7-alpine
    command:
      [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    networks: [store]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 3s
      start_period: 5m
    restart: unless-stopped

  trainer:
    <<: *trainer
    command: [prepare]
    depends_on:
      redis: {condition: service_healthy}

  retrainer:
    <<: *trainer
    command: [loop]
    depends_on:
      trainer: {condition: service_completed_successfully}
    restart: unless-stopped

  service:
    build:
      context: .
      dockerfile: docker/Dockerfile
      target: service
    command: [serve]
    environment:
      NEXTPICK_LOG: ${NEXTPICK_LOG:-}
      NEXTPICK_ITEMS: ${NEXTPICK_ITEMS:-}
      NEXTPICK_API_KEY: ${NEXTPICK_API_KEY:-}
      NEXTPICK_ADMIN_KEY: ${NEXTPICK_ADMIN_KEY:-}
      NEXTPICK_PUBLIC_KEY: ${NEXTPICK_PUBLIC_KEY:-}
      NEXTPICK_ORIGINS: ${NEXTPICK_ORIGINS:-}
      NEXTPICK_SIGNING_KEY: ${NEXTPICK_SIGNING_KEY:-}
      NEXTPICK_TRUSTED_PROXIES: ${NEXTPICK_TRUSTED_PROXIES:-}
      NEXTPICK_WORKERS: ${NEXTPICK_WORKERS:-}
      NEXTPICK_MAX_PENDING: ${NEXTPICK_MAX_PENDING:-}
      NEXTPICK_MAX_LOG_EVENTS: ${NEXTPICK_MAX_LOG_EVENTS:-}
      NEXTPICK_IDLE_DAYS: ${NEXTPICK_IDLE_DAYS:-}
      NEXTPICK_ACCESS_LOG: ${NEXTPICK_ACCESS_LOG:-}
    ports: ["${NEXTPICK_HOST:-127.0.0.1}:${NEXTPICK_PORT:-8000}:8000"]
    volumes:
      - models:/srv/models:ro
      - keys:/srv/keys
    networks: [default, store]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    depends_on:
      redis: {condition: service_healthy}
      trainer: {condition: service_completed_successfully}
    stop_grace_period: 15s
    restart: unless-stopped

networks:
  store:
    internal: true

volumes:
  archive:
  keys:
  models:
  redis:
