"""Tests of the sharp null, and of what a graph implies."""
