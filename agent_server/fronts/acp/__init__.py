"""What both versions of the Agent Client Protocol share."""
