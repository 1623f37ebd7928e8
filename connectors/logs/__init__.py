"""Inference logs, in which one record holds a request to a model and its response, and so one row or many."""
