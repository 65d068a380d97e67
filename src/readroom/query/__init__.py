"""Run SQL on any resource: a database uses its own engine, and other resources use DuckDB."""
