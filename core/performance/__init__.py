"""The model's performance: measured where labels have come, and estimated where they have not."""
