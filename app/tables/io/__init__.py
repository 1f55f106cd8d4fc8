"""From bytes to a table and back, in each format."""
