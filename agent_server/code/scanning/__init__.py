"""Rules that look for secrets, unsafe calls, queries in loops and notes to self."""
