"""Serve the resources of another (upstream) MCP server as a source."""
