"""Links: from a function's scores to predictions in the user's units."""
