"""A screener: a fitted, frozen and named instrument, with its record."""
