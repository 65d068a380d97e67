"""Where resources come from. A source gives entries and bytes, nothing more."""
