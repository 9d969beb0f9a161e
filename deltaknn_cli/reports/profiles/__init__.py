"""The language profile, on screen, on paper and as a table."""
