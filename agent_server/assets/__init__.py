"""Skills, agents and commands, written in Markdown: ours in `builtin`, and the user's."""
