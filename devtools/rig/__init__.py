"""Real MCP clients, a scripted model, and a record of what reached it. See docs/dev/rig.md."""
