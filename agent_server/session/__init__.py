"""Sessions: the turn loop and the one path that every tool call takes."""
