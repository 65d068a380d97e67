"""Find text in the resources of a catalog."""
