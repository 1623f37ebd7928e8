"""Turns a stream's sealed windows, in order, into summaries, stabilities and incidents."""
