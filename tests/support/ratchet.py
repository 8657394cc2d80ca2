"""Committed lists of what runs on the device. The conformance run adds, and only an edit takes away."""

from pathlib import Path

FOLDER = Path(__file__).parents[1] / "conformance" / "native"


class Ratchet:
    def __init__(self, file_name):
        self.path = FOLDER / file_name
        self.names = set(self.path.read_text(encoding="utf-8").split())

    def add(self, names):
        self.names |= set(names)
        self.path.write_text("".join(f"{name}\n" for name in sorted(self.names)), encoding="utf-8")


NATIVE_ONNX_CASES = Ratchet("onnx.txt")
NATIVE_OPERATORS = {
    dtype: Ratchet(f"{dtype}.txt")
    for dtype in ("float32", "float16", "bfloat16", "int64", "bool", "complex64")
}
"""OpInfo's entries that need no fallback."""
