"""Making a screener: fitting it, measuring it, and making it safe to send."""
