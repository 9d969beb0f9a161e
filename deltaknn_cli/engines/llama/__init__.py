"""The local engine: llama.cpp through its low-level API, which alone can batch."""
