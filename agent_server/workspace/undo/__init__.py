"""Keep what files were before a change, and put it back."""
