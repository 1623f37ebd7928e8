"""A stream's data folder: a SQLite catalogue, Parquet windows and checkpoints of the analysis."""
