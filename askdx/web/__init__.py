"""The consultation over HTTP: an API that keeps nothing, and a page that uses it."""
