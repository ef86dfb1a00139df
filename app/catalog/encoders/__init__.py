"""The encoder models that search uses, downloaded, converted and loaded in the background."""
