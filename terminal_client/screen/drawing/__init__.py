"""From the model to lines of styled text."""
