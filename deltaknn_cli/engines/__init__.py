"""Language models and embedders, local or served, and the files they come in."""
