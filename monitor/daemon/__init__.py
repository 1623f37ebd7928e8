"""The long-running process: HTTP, sources, scheduled jobs and webhooks around the streams."""
