"""Looking into a store, and looking after it."""
