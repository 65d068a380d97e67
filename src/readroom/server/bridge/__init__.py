"""Serve another server's resources, and relay its other requests."""
