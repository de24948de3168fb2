"""Working models: from `model` lines and defaults to fitted nodes."""
