"""The protocol handlers, and the front doors that lead to them."""
