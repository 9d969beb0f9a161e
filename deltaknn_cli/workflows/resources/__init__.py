"""The model, the embedder and the matrix that the methods draw on, each backed by the store."""
