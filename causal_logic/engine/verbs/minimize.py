"""`minimize ESTIMAND over ...`: as `maximize`, which reads the direction from the verb."""

from causal_logic.engine.verbs.maximize import SIGNATURE, answer

__all__ = ["SIGNATURE", "answer"]
