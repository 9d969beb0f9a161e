"""Measuring texts, and the norms that they are read by."""
