"""What a user declares and asks, free of source text and tables."""
