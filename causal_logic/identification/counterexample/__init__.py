"""Two explicit models that agree on the observed law and disagree on an estimand. `models.two_models` finds them."""
