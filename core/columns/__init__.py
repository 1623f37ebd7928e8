"""What a column is, its bins and derived parts, and the summaries of a window."""
