"""History through the same pipeline as live rows, with event time as its clock."""
