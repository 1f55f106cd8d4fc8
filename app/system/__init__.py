"""What the machine gives: files, locks, processes, cores and memory."""
