"""What a stream does the same way in memory and in a data folder: baselines, mutes and dropped columns."""
