"""What compilers, test runners and coverage tools print."""
