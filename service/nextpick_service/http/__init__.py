"""The HTTP API: its routes, and what wraps them."""
