"""Search code by meaning: its pieces in the text index, and their embeddings."""
