"""Reads a Linux process's CPU time and peak memory."""

import os
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """Returns user plus system time, over all threads."""
    after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(after_name[11]) + int(after_name[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(pid: int) -> int:
    """Returns the most memory that has been resident at once."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024
