"""Turning recordings into transcripts."""
