"""One transport for each endpoint type. `base.py` has the interface; `router.py` lists them."""
