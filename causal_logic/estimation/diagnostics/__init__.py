"""What an estimate reports about its data, models and weights."""
