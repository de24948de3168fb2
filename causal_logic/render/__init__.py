"""Results and graphs for the eye: terminal, pictures and reports."""
