"""Discrete structural models and the true value of an estimand in them. They know no identification theory."""
