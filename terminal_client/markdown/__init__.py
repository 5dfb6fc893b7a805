"""Markdown that can be shown as it streams: a line at a time, and each line once."""
