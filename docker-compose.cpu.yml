# No GPU: the gateway's container also runs the one worker and the small embedded model.
#   docker compose -f docker-compose.yml -f docker-compose.cpu.yml up
services:
  gateway:
    command: [toolsolve, serve, --host, 0.0.0.0, --port, "8000"]
  worker: !reset null
  model: !reset null
  templates: !reset null
