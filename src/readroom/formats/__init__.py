"""Turn bytes into text or pictures that a model can use."""
