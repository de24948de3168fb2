"""Plots of results: `charts` picks the numbers, and `painting` draws them with matplotlib."""
