"""Reading every page of a list. This package does no I/O: the caller supplies `fetch_page`."""
