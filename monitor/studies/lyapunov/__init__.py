"""The studies of the paper that defines feature- and Lyapunov-stability."""

PAPER = "Lazebnik and Rosenfeld 2024, A new definition for feature selection stability analysis"
