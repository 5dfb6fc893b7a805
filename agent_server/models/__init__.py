"""Model providers: dialects, streaming and failures."""
