"""Estimators of the routes other than a plain sequence: instruments, structural mean models and mediators."""
