"""Keep a long conversation inside the model's window. Loaded when one first gets long."""
