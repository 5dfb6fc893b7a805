"""Work done by child sessions."""
