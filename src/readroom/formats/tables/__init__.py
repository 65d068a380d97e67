"""Read CSV files and workbooks, as people save them, into typed tables. Start with `reading`."""
