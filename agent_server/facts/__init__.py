"""The append-only log of a session, and what is derived from it."""
