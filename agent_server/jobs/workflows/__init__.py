"""Scripts that schedule steps, with a history from which a run resumes."""
