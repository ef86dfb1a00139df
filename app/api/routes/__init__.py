"""One router for each resource. `app.api.app.create_app` includes them."""
