"""What a project says of itself: its tasks, its dependencies and its layout."""
