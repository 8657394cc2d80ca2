import re

import pytest

from harness import ROOT, run_process

SNIPPETS = [
    pytest.param(snippet, id=page.name)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_the_python_in_the_docs_runs_on_the_device(snippet):
    result = run_process("-c", snippet, check=False, PUMICE_STRICT=1)
    assert result.returncode == 0, result.stderr
