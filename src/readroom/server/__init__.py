"""The protocol's handlers, and the transports that call them: stdio, HTTP and the SDK."""
