"""Serve local folders and files as sources, without the files that the policy hides."""
