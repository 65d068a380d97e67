"""Peers that are libraries, written as their users would. Each runs in its own environment."""
