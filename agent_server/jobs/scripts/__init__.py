"""JavaScript that calls tools, run by QuickJS in a process of its own."""
