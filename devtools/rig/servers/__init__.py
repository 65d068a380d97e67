"""Servers that the clients are run against."""
