"""Getting models, and checking an installation."""
