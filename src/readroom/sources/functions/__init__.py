"""Serve Python functions as resources. Only `Room` imports this package, as it needs the SDK."""
