"""The agent-utilities gateway. Nothing here loads unless one is configured."""
