"""The registry of changes to other libraries."""

import ast
import re
import sys
import warnings
import zipfile
from importlib import import_module, metadata

import pytest
from packaging.specifiers import SpecifierSet

from harness import OFFLINE, ROOT, run_process
from pumice import patches, patching
from pumice.patches import Library, Patch

LIBRARIES = [value for value in vars(patches).values() if isinstance(value, Library)]
INSTALLED = [library for library in LIBRARIES if any(metadata.distributions(name=library.name))]


@pytest.mark.parametrize("library", INSTALLED, ids=lambda library: library.name)
def test_the_installed_version_is_a_tested_one(library):
    assert SpecifierSet(library.tested).contains(metadata.version(library.name), prereleases=True)


def test_every_patch_fits_the_installed_libraries():
    # TensorFlow is in another environment, whose tests make a misfit an error.
    here = [patch for patch in patches.PATCHES if patch not in patches.FOR_TENSORFLOW]
    modules = [patch.after for patch in here if patch.library in INSTALLED]
    source = f"""
import importlib, warnings
from pumice import patching
warnings.simplefilter("error", patching.PatchWarning)
# A library is the first to import torch.
for name in sorted({modules}, key=lambda name: name.startswith("pumice")):
    importlib.import_module(name)
import bitsandbytes
print(sorted({{patch.library.name for patch in patching._pending}}))
"""
    result = run_process("-m", "pumice", "run", "python", "-c", source, **OFFLINE)
    assert set(ast.literal_eval(result.stdout.splitlines()[-1])).isdisjoint(x.name for x in INSTALLED)


def test_whatever_wraps_a_function_is_in_the_registry():
    registered = {patch.function.partition(":")[0] for patch in patches.PATCHES}
    wrapping = {
        ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removeprefix(
            "pumice.run.without_tensorflow."
        )
        for path in (ROOT / "python").rglob("*.py")
        if re.search(r"\b(around|around_everywhere|replace_everywhere)\(", path.read_text(encoding="utf-8"))
    }
    assert wrapping - registered == {"pumice.patching"}


@pytest.fixture
def doubling(tmp_path, monkeypatch):
    """A library in an archive, and the registry's only patch, which doubles what its function returns."""
    with zipfile.ZipFile(tmp_path / "library.zip", "w") as archive:
        archive.writestr("toy.py", "import toy_part\ndef answer(): return 21")
        archive.writestr("toy_part.py", "")
        archive.writestr(
            "toy_patch.py",
            "import toy, pumice.patching\n"
            "def double(): pumice.patching.around(toy, 'answer')(lambda original: 2 * original())",
        )
    patch = Patch(Library("toy", "==1.*"), "toy", "toy_patch:double", "its answer is halved")
    monkeypatch.syspath_prepend(tmp_path / "library.zip")
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(patching, "PATCHES", [patch])
    monkeypatch.setattr(patching, "_watch_imports", patching._watch_imports.__wrapped__)
    yield patch
    for name in "toy", "toy_part", "toy_patch":
        sys.modules.pop(name, None)


@pytest.mark.parametrize("first", ["toy", "toy_patch"])
def test_a_patch_waits_for_its_library(doubling, first):
    patching.apply([doubling])
    assert "toy" not in sys.modules
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        import_module(first)
    assert sys.modules["toy"].answer() == 42


def test_a_patch_reaches_a_library_that_was_imported_first(doubling):
    toy = import_module("toy")
    patching.apply([doubling])
    assert toy.answer() == 42


def test_a_patch_that_no_longer_fits_names_the_tested_versions(doubling):
    del import_module("toy").answer
    with pytest.warns(patching.PatchWarning, match=r"toy because its answer is halved.*'answer'.*toy==1\.\*"):
        patching.apply([doubling])
