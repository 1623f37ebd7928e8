"""A table's stabilities and resampling profile, for the commands and for Python."""
