"""This process's own memory."""

import ctypes
import gc


def release_freed() -> None:
    """Give the system back what was freed. glibc would keep it, where no budget counts it."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
