"""What the machine gives: files, locks, processes, memory, and cores to run sweeps on."""
