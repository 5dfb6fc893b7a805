"""What the source code says: its syntax, its definitions and imports, and queries over them."""
