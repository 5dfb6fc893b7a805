"""Many tasks from a file, which go on where they stopped."""
