"""Proofs, witnesses and remedies, in words."""
