"""From bytes to what a model can use."""
