"""Reaching the web: fetching, searching and the browser, all under the rules for hosts."""
