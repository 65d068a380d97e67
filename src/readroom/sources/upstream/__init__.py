"""Someone else's server, as a source."""
