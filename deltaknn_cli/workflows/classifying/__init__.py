"""Giving new transcripts their verdicts."""
