"""The manual's pages, and the snippets in them."""

import re

import pytest

from processes import ROOT

PAGES = {
    page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def snippets(language, for_tensorflow=False):
    """TensorFlow's run in an environment of their own."""
    return [
        pytest.param(snippet, id=page.name)
        for page, text in PAGES.items()
        for snippet in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
        if ("import tensorflow" in snippet) == for_tensorflow
    ]
