"""The language profile: measures of a text, and norms to read them by."""
