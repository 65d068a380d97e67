"""Change one value in JSON, TOML or YAML text, and leave every other character alone."""
