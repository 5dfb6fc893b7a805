"""Confine commands with the operating system's own means."""
