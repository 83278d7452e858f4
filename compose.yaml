# Two nodes on one Redis; either serves any session. Put both keys in .env, then: docker compose up --build
x-node: &node
  build: .
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    TASK_AGENT_ADDR: 0.0.0.0:8080
    TASK_AGENT_REDIS_URL: redis://redis:6379
    TASK_AGENT_API_KEY: ${TASK_AGENT_API_KEY:?set it in .env, for example to the output of openssl rand -hex 32}
    TASK_AGENT_WORKER_KEY: ${TASK_AGENT_WORKER_KEY:?set it in .env, to another value than the API key}
  depends_on:
    redis:
      condition: service_healthy

services:
  node-1:
    <<: *node
    ports: ["127.0.0.1:8080:8080"]

  node-2:
    <<: *node
    ports: ["127.0.0.1:8081:8080"]

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # Each write is on disk before its reply, and a full Redis refuses writes instead of dropping sessions.
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes: [redis:/data]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 60

volumes:
  redis:
