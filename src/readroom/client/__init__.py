"""The one MCP client, for every command that talks to a server."""
