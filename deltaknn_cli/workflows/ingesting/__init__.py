"""Reading a user's files into a dataset."""
