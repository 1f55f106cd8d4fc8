"""How much a file will unpack to, learned without unpacking it."""
