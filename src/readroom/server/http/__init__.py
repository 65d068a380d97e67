"""Streamable HTTP. The SDK implements the transport, and our handlers answer."""
