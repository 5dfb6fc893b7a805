"""A client of the Model Context Protocol. `Server` is the way in."""
