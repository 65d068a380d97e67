"""Find a server's address from a command line, a URL or a client's config file."""
