"""A request's body and options, once they have arrived."""
