"""Convert documents and compressed logs to text, once, and cache the result."""
