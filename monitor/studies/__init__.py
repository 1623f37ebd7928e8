"""Reruns of the published studies behind the product, with its own code."""
