"""What users write in Markdown: agents and commands."""
