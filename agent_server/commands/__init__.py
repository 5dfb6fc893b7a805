"""Commands: one small typed function each, returning a view."""
