"""The client of A3S OS. It knows no session."""
