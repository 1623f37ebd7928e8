"""Record-, feature- and Lyapunov-stability (Lazebnik and Rosenfeld 2024), on tables and on streams."""
