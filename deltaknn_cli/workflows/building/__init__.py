"""Building the delta matrix, and taking one in or out."""
