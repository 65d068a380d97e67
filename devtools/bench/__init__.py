"""Measure readroom beside its peers: `python3 dev.py bench [ROW-OR-GROUP...]`."""
