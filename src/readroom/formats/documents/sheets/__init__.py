"""Convert workbooks to Markdown tables."""
