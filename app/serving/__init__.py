"""Requests for predictions and their replies, apart from where they are run."""
