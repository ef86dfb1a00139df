"""The gateway's HTTP layer: FastAPI routes over `app.services`."""
