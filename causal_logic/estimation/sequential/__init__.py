"""Estimators of the g-formula. A point treatment is a sequence of length one."""
