"""JSON-RPC over pipes, and what differs between protocol revisions."""
