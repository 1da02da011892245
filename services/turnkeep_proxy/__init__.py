"""Serves the gateway over HTTP, to any client that can change its base URL."""
