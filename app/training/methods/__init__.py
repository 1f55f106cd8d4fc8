"""The candidates that each method offers to the search."""
