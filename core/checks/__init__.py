"""One file for each check: what to measure on a window, and how to say that it changed."""
