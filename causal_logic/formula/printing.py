"""Formulas as text and as LaTeX."""
