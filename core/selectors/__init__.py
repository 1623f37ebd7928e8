"""Feature selectors. A new one takes one module and one line in `registry`."""
