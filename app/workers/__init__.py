"""Worker processes, which keep heavy work off the event loop, and their memory budget."""
