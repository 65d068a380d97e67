"""One module for each subcommand of `readroom`."""
