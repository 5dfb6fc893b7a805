"""History search, memory, notes and the knowledge base, over one kind of text index."""
