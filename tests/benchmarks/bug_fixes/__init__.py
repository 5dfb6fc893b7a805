"""Bugs that public packages had and fixed, as tasks for a model. See docs/evaluation.md."""
