"""The studies of the resampling-profile paper: planted support, and a roster of real tables."""

PAPER = (
    "Feature Stability as a Trust Layer for Feature Selection: "
    "Resampling-Based Recurrence Profiles Beyond Predictive Performance"
)
