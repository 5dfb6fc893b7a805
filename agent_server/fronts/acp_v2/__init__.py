"""Agent Client Protocol, version 2."""
