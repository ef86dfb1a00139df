"""API keys for tests: an admin's, a writer's and two users'."""

ROOT_KEY = "root-key-0123456789"
WENDY_KEY = "wendy-key-0123456789"
ANN_KEY = "ann-key-0123456789"
BOB_KEY = "bob-key-0123456789"
