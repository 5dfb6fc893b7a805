"""config.acl and its layers."""
