"""The process's peak memory, as the operating system sees it, so that every side is measured alike."""

import sys
from pathlib import Path


def peak_resident_bytes() -> int | None:
    """Leaves out the libraries' code, which is paged in as it first runs. Only Linux tells that apart."""
    if sys.platform != "linux":
        return None
    lines = (line.split() for line in Path("/proc/self/status").read_text().splitlines())
    kibibytes = {words[0]: int(words[1]) for words in lines if words[-1:] == ["kB"]}
    return 1024 * (kibibytes["VmHWM:"] - kibibytes.get("RssFile:", 0)) if "VmHWM:" in kibibytes else None
