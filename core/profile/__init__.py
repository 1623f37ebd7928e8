"""The resampling profile: which features a selector keeps choosing, beside how well they predict."""
