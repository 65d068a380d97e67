"""The front door for Streamable HTTP. The SDK speaks the transport, and the handlers answer."""
