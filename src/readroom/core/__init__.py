"""Plain values and rules that every other layer shares. No I/O."""
