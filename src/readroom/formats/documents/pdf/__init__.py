"""Convert PDF files to Markdown, and render their pages."""
