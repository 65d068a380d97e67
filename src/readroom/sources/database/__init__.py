"""Serve databases read-only, as one resource for the schema and one for each table."""
