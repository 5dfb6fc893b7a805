"""The full-screen client. Events update one model, and the drawing code shows it."""
