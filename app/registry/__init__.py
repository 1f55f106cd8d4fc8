"""Stored models: versions, aliases, the format on disk and the cache."""
