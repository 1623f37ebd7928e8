"""The application: config, store, pipeline, scheduler, HTTP, replay, studies and CLI."""
