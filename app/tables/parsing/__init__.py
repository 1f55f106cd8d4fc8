"""What a cell means: empty, a number, a date; and what type a column has."""
