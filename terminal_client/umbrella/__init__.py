"""What `a3s` does beside `a3s code`: other tools, completions, and its own update."""
