"""The built-in stream of `driftkeel demo`."""
