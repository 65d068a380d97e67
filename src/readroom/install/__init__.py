"""Put readroom into a client's config file, and take it out again."""
