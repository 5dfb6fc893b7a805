"""a3s as an agent of Harbor, the Terminal-Bench runner. See docs/evaluation.md."""
