"""Answer SQL over any resource: a database by its own engine, and all else by DuckDB."""
