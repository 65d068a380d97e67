"""The page of `readroom ui`: an API over catalogs, and the static files that show it."""
