"""Configures glibc's allocator to return the buffers of large responses to the system."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MMAP_THRESHOLD_BYTES = 2**20


def configure_allocator() -> None:
    """Fix the `mmap` threshold, which glibc otherwise raises to the largest block freed so far.

    Large blocks would then fragment each thread's heap. The trim threshold is glibc's usual double.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD_BYTES)
