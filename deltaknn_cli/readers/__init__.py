"""Files as labs have them, turned into documents."""
