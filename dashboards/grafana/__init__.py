"""Grafana dashboards, built with its foundation SDK."""
