"""Answer requests that arrive through the official SDK."""
