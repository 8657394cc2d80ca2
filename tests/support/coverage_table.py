"""A pytest plug-in that writes the outcomes of the operator conformance run into docs/coverage.md."""

import textwrap
from collections import defaultdict
from pathlib import Path

from ratchet import NATIVE_OPERATORS

PAGE = Path(__file__).parents[2] / "docs" / "coverage.md"
MARK = "<!-- Written by ./dev conformance -->"
OUTCOMES = "native", "fallback", "failing"
USUAL_SAMPLES = 4
REASONS = dict.fromkeys(
    ["linalg.eig", "linalg.eigvals"],
    "A general matrix needs shifted QR steps, one after another, until it converges",
)


class CoverageTable:
    def __init__(self, config):
        self.config = config
        self.names = defaultdict(lambda: defaultdict(list))

    def pytest_runtest_logreport(self, report):
        properties = dict(report.user_properties)
        if report.when == "call" and "operator" in properties:
            dtype, name = properties["operator"]
            self.names[dtype][OUTCOMES[properties["fell_back"] if report.passed else -1]].append(name)

    def pytest_sessionfinish(self, exitstatus):
        if not self.names or hasattr(self.config, "workerinput"):
            return
        if self.config.getoption("--samples") == USUAL_SAMPLES:
            for dtype, names in self.names.items():
                NATIVE_OPERATORS[dtype].add(names["native"])
        if exitstatus in (0, 1) and not self.config.option.keyword and not self.config.option.maxfail:
            introduction = PAGE.read_text(encoding="utf-8").split(MARK)[0]
            PAGE.write_text(f"{introduction}{MARK}\n\n{self.tables()}", encoding="utf-8")

    def tables(self):
        lines = ["| dtype | entries | native | fallback | failing |", "| --- | --- | --- | --- | --- |"]
        for dtype, names in sorted(self.names.items(), key=lambda item: item[0] != "float32"):
            native, fallback, failing = (len(names[outcome]) for outcome in OUTCOMES)
            total = native + fallback + failing
            lines.append(f"| {dtype} | {total} | {native} ({native / total:.1%}) | {fallback} | {failing} |")
        lines += ["", f"Up to {self.config.getoption('--samples')} samples of each entry were run."]
        lines += ["", "## Fallback", "", "| entry | dtypes | reason |", "| --- | --- | --- |"]
        for name in sorted({name for names in self.names.values() for name in names["fallback"]}):
            dtypes = ", ".join(dtype for dtype, names in self.names.items() if name in names["fallback"])
            lines.append(f"| `{name}` | {dtypes} | {REASONS.get(name, 'Not known')} |")
        failing = sorted({f"`{name}`" for names in self.names.values() for name in names["failing"]})
        lines += ["", "## Failing", "", textwrap.fill(", ".join(failing) or "None.", 110)]
        return "\n".join(lines) + "\n"
