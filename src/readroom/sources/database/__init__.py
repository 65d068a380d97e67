"""Databases, always read-only: a schema, and a resource for each table."""
