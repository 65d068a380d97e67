"""The MCP client that every command uses to talk to a server."""
