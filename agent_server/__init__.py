"""The agent's core. It draws nothing; each folder imports only from the layers below it."""
