"""Tools: one small typed function each, declaring its effects."""
