"""Work on team assets that takes a session, a model or A3S OS."""
