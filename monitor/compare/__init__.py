"""Compares two tables, with the checks and the incident text of a stream."""
