"""Long, timed runs. They are started by hand, never by `make test`."""
