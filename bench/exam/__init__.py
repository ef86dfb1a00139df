"""An exam of questions about APIs, for toolsolve and its peers. See README.md."""
