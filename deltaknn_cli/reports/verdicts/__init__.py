"""What `classify` shows and writes."""
