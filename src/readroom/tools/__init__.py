"""The tools that let a model list, read and search resources in any client."""
