# The sources that gateways and workers load at start. Add yours; ${NAME} is taken from .env.
sources:
  demo:
    url: http://demo:8001/openapi.json
    base_url: http://demo:8001
