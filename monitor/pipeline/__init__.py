"""The `Stream` protocol, the stream in memory, and what that shares with the durable one."""
