"""From `.cg` text to statements, and back."""
