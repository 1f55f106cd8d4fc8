"""What a fit says about itself: the record, the diagnostics and the warnings."""
