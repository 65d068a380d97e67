"""List, read, search, watch and the tools, written once over any set of sources."""
