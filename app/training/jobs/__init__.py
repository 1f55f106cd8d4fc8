"""Work that is kept away from the event loop: worker processes, their memory, and jobs."""
