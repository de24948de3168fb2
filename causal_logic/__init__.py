"""A symbolic causal reasoning engine."""
