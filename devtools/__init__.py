"""Tools for working on readroom. `dev.py` runs them, and they are not part of the package."""
