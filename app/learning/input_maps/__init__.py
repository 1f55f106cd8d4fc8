"""Maps from features to the space in which a function is fitted."""
