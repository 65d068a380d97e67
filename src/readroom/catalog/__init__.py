"""List, read, page and watch resources in the same way for any set of sources."""
