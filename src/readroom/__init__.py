"""MCP Resources that work in every client."""

__version__ = "0.1.0"
