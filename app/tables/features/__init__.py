"""What each type of column tallies in training, and the features it then gives."""
