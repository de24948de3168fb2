"""What each query returns."""
