"""Expressions and formulas: one immutable tree, with its printers outside the nodes."""
