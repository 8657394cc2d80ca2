"""The manual's pages, and the snippets in them."""

import doctest
import re
import subprocess

import pytest

from processes import ROOT, environment_with

PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|//) (\w+\.\w+)\n")
"""A block that starts with one is that file, for the commands of its page."""


def snippets(language, for_tensorflow=False):
    """Those that stand alone. TensorFlow's run in an environment of their own."""
    return [
        pytest.param(snippet, id=page.name)
        for page, text in PAGES.items()
        for kind, snippet in BLOCK.findall(text)
        if kind == language
        and not FILE_NAME.match(snippet)
        and ("import tensorflow" in snippet) == for_tensorflow
    ]


def follow(page, folder, **settings):
    """Saves a page's files and types its commands, as a reader would. Gives what each shows, and printed."""
    outputs = []
    for kind, block in BLOCK.findall(PAGES[ROOT / "docs" / page]):
        if name := FILE_NAME.match(block):
            (folder / name[1]).write_text(block, encoding="utf-8")
        for command, shown in COMMAND.findall(block) if kind == "console" else []:
            result = subprocess.run(
                ["bash", "-c", command],
                cwd=folder,
                env=environment_with(settings),
                capture_output=True,
                text=True,
                check=False,
            )
            assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
            outputs.append((shown, result.stdout))
    return outputs


def assert_as_shown(outputs):
    """But for times and losses, which have a decimal point. `...` stands for anything."""
    assert any(shown for shown, _ in outputs)
    for shown, printed in outputs:
        pattern = re.sub(r"\d+\.\d+", "...", shown)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(pattern, printed, flags), f"not\n{shown}but\n{printed}"
