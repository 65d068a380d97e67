"""Talk to a server that has a URL."""
