"""Driftkeel: drift monitoring that names the feature."""

__version__ = "0.1.0"
