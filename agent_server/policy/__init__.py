"""What may run: modes, rules and shell parsing."""
