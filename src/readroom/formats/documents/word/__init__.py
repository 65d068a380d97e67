"""Convert Word documents to Markdown."""
