"""The alert-quality trial. Scoring needs only pandas, so that it also runs in a peer's environment."""
