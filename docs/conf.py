"""Sphinx's settings, for `./dev docs`. The pages are Markdown, which also reads well in the repository."""

from pygments.lexers.data import JsonLexer
from sphinx.application import Sphinx

project = "Pumice"
extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_title = project
html_show_copyright = False
maximum_signature_line_length = 88

myst_heading_anchors = 3
# Docstrings mark code as Markdown does.
default_role = "code"

add_module_names = False
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}

breathe_default_project = "headers"
breathe_projects = {"headers": "../.dev/doxygen"}


def setup(app: Sphinx) -> None:
    app.add_lexer("jsonc", JsonLexer)
