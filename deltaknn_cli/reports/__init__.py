"""Result objects as HTML pages and CSV tables."""
