"""Sources that yield Arrow batches with a resume position, and the file readers."""
