"""This process's own memory."""

import ctypes
import gc

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's names for two of its settings


def keep_freed() -> None:
    """glibc would hand each block's temporaries back, and the next would fault them in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 8 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 32 * 2**20)


def release_freed() -> None:
    """Give the system back what was freed. glibc would keep it, where no budget counts it."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
