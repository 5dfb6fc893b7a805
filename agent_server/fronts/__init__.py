"""The only code that knows a wire format."""
