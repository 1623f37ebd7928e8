"""Driftkeel: drift monitoring that names the feature."""
