"""A client that prints line after line, and leaves the screen to the terminal."""
