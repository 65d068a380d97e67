"""Text made from what is not text: documents and compressed logs, converted once and cached."""
