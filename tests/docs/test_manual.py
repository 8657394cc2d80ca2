"""The manual's snippets, links and error messages."""

import re
import shlex
from functools import cache

import onnx
import pytest

from harness import ROOT, run_process
from manual import BLOCK, PAGES, snippets
from pumice.cli import command_parser

IMAGE_MODEL = """<ir_version: 10, opset_import: ["": 21]>
pool (float[1, 3, 224, 224] image) => (float[1, 3, 1, 1] y) { y = GlobalAveragePool (image) }"""


def without_spaces(text):
    return "".join(text.split())


@cache
def all_source():
    files = (path for folder in ("src", "plugins", "python") for path in (ROOT / folder).rglob("*"))
    texts = (path.read_text(encoding="utf-8") for path in files if path.suffix in (".cpp", ".h", ".py"))
    return without_spaces("".join(texts))


@pytest.mark.parametrize("snippet", snippets("python"))
def test_python_runs_on_the_device(snippet, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if '"model.onnx"' in snippet:
        onnx.save(onnx.parser.parse_model(IMAGE_MODEL), "model.onnx")
    if "pumice.onnx" in snippet:
        request.getfixturevalue("provider_library")
    if "HuggingFaceTB" in snippet:
        request.getfixturevalue("beside_a_tiny_model")
    result = run_process("-c", snippet, check=False, PUMICE_STRICT=1)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", ["adding-an-operation.md", "walkthrough.md"])
def test_excerpts_are_in_the_source(page):
    excerpts = [code for kind, code in BLOCK.findall(PAGES[ROOT / "docs" / page]) if kind in ("cpp", "py")]
    assert excerpts
    assert [excerpt for excerpt in excerpts if without_spaces(excerpt) not in all_source()] == []


@pytest.mark.parametrize("snippet", snippets("sh"))
def test_commands_take_their_arguments(snippet, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in re.findall(r"\b\w+\.(?:py|onnx)\b", snippet):
        (tmp_path / name).touch()
    for arguments in re.findall(r"^(?:\./dev exec )?pumice (.*)", snippet, re.MULTILINE):
        assert command_parser().parse_args(shlex.split(arguments, comments=True)).run
    for command in re.findall(r"^\./dev (\w+)", snippet, re.MULTILINE):
        assert f"\n  {command})\n" in (ROOT / "dev").read_text(encoding="utf-8")


@pytest.mark.parametrize("snippet", snippets("jsonc"))
def test_a_settings_file_loads(snippet, tmp_path):
    (tmp_path / "settings.json").write_text(snippet, encoding="utf-8")
    script = "from pumice import _core; print(_core.is_strict())"
    result = run_process("-c", script, PUMICE_SETTINGS_FILE=tmp_path / "settings.json")
    assert (result.stdout, result.stderr) == ("True\n", "")


@pytest.mark.parametrize("snippet", snippets("json"))
def test_a_tuning_file_loads(snippet, tmp_path):
    (tmp_path / "tuning.json").write_text(snippet, encoding="utf-8")
    script = "from pumice import _core; _core.open_device(0)"
    assert "tuning" not in run_process("-c", script, PUMICE_TUNING_FILE=tmp_path / "tuning.json").stderr


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https:)([\w./-]*)#?([\w-]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), f"{page.name}: {name}"
            titles = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in ["", *anchors], f"{page.name}: {name}#{anchor}"


def test_every_path_that_is_named_exists():
    folders = "benchmarks|examples|include|plugins|python|src|tests|tools"
    named = {path for text in PAGES.values() for path in re.findall(rf"`((?:{folders})/[\w./-]*)`", text)}
    assert len(named) > 50
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_troubleshooting_quotes_real_messages():
    source = all_source().replace('""', "")
    quoted = re.findall(r"^\| `([^`.]*)` \|", PAGES[ROOT / "docs" / "troubleshooting.md"], re.MULTILINE)
    assert len(quoted) > 5
    assert [message for message in quoted if without_spaces(message) not in source] == []
