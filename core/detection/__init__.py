"""Judges each window against the baseline, and groups what it finds into incidents."""
