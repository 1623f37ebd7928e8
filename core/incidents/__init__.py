"""Findings in, incidents out: grouping, attribution, severity and text."""
