"""From a question to a proved formula, or the reason that none exists."""
