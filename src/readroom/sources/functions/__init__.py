"""Python functions. Only `Room` imports this, since it needs the SDK."""
