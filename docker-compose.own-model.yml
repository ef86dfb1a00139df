# A model server that you already run, at TOOLSOLVE_MODEL_URL in .env.
#   docker compose -f docker-compose.yml -f docker-compose.own-model.yml up
services:
  worker:
    environment:
      TOOLSOLVE_MODEL_URL: ${TOOLSOLVE_MODEL_URL:?set it in .env to your server's address, ending in /v1}
      TOOLSOLVE_WORKER_CONCURRENCY: ${TOOLSOLVE_WORKER_CONCURRENCY:-}
    extra_hosts: [host.docker.internal:host-gateway]
    depends_on:
      model: !reset null
  model: !reset null
