"""The Language Server Protocol: the agent as code actions, and help with config.acl."""
