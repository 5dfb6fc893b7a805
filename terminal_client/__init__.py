"""The `a3s` command line. It holds no agent logic, and talks to the server by ACP alone."""
