"""Times every tool and command. `__main__` says how to run it."""
