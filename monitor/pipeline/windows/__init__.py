"""Cuts rows into windows, for the store, replay and the embedded monitor alike."""
