"""From a route or from kernels to the formula that a user reads."""
