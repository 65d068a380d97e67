"""Run the official MCP conformance suite on readroom: `python3 dev.py conformance`."""
