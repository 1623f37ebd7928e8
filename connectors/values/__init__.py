"""What a cell means: text, numbers, missing values and times."""
