"""The host side: servers seen together, and the loop that lets a model read them."""
