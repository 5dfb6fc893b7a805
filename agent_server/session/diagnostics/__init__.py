"""What an edit has broken: syntax errors, and the errors of a language server."""
