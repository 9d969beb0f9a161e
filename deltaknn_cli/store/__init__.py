"""The SQLite file that holds transcripts, replies and embeddings."""
