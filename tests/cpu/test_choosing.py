"""When work goes to the CPU device, and what the user is told."""

import subprocess

import pytest

from harness import CPU_DEVICE, NO_DRIVER, VULKAN, run_process
from pumice.devices import chosen_by, discovered, in_use

CPU, CARD = in_use()[CPU_DEVICE.index], in_use()[VULKAN.index]
TWO_SUMS = """
from pumice import tile
from pumice.devices import in_use
total = tile.compile("function (I) -> (O) { O[] = +(I[i]); }")
print(in_use()[0].kind, total([1, 2]), total([3, 4]))
"""
# The dynamic linker asks this about each library that it looks for, wherever that is installed.
HIDE_THE_LOADER = b"""
#include <string.h>
unsigned la_version(unsigned version) { return version; }
const char* la_objsearch(const char* name, void* cookie, unsigned flag) {
  return strstr(name, "libvulkan") ? NULL : name;
}
"""


def test_it_is_listed_last_and_answers_to_cpu_its_name_or_its_index():
    assert discovered()[-1] == CPU
    for name in "cpu", "CPU", "Cpu", CPU.name[:7], CPU.name, str(CPU.index):
        assert chosen_by(name) == [CPU]


@pytest.mark.parametrize("name", [*filter(None, ["intel", "amd", "apple", CPU.vendor, CPU.name[5:-1]])])
def test_a_vendors_name_never_gets_it(name):
    source = f"from pumice.devices import chosen_by; chosen_by({name!r}, 'the test')"
    assert "matches no usable device" in run_process("-c", source, check=False, **NO_DRIVER).stderr


def test_with_no_gpu_it_is_the_default_and_one_line_says_so():
    has_gpu = any(device.is_gpu for device in discovered())
    for settings in [NO_DRIVER] if has_gpu else [NO_DRIVER, {"PUMICE_DEVICE": ""}]:
        result = run_process("-c", TWO_SUMS, **settings)
        assert result.stdout == "cpu 3 7\n"
        assert result.stderr == f"pumice: no GPU was found, so work runs on {CPU.name}\n"


def test_nothing_is_said_if_it_was_chosen():
    result = run_process("-c", TWO_SUMS, PUMICE_DEVICE="cpu")
    assert (result.stdout, result.stderr) == ("cpu 3 7\n", "")


def test_it_needs_no_vulkan_loader(tmp_path):
    auditor = tmp_path / "hide_the_loader.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", auditor], input=HIDE_THE_LOADER, check=True)
    source = TWO_SUMS + "assert 'libvulkan' not in open('/proc/self/maps').read()"
    settings = {"PUMICE_DEVICE": "", "LD_AUDIT": auditor}
    assert run_process("-c", source, **settings).stdout == "cpu 3 7\n"
    assert "Vulkan would not start" in run_process("-m", "pumice", "devices", **settings).stderr


@pytest.mark.parametrize(
    ("chosen", "emulated"), [("", [True]), ("cpu", [True]), (f"cpu,{CARD.index}", [False, True])]
)
def test_emulation_takes_a_vulkan_device_and_leaves_a_listed_cpu_as_it_is(chosen, emulated):
    source = "from pumice.devices import in_use; print(*(each.name for each in in_use()), sep='\\n')"
    names = run_process("-c", source, PUMICE_DEVICE=chosen, PUMICE_EMULATE="rx580").stdout.splitlines()
    # With no choice, every GPU is in use.
    assert [name.endswith(" as rx580") for name in names[: len(emulated)]] == emulated
    assert (CPU.name in names) == (False in emulated)
