"""The kernel cache, as processes share it, damage it and die in it."""

import signal
import textwrap
from concurrent.futures import ThreadPoolExecutor

from harness import VULKAN, alone, run_script

KERNELS = """
    x = torch.arange(4, device="pumice")
    assert (x * 3).tolist() == [0, 3, 6, 9]
    assert (x - 1).tolist() == [-1, 0, 1, 2]
    assert x.sum().item() == 6
    print(pumice.stats()["disk_cache_hits"], pumice.stats()["compiles"])
"""

# A write past this size kills the process on the spot, as `kill -9` would.
DIE_WHILE_WRITING = """
    import resource, signal
    torch.pumice.synchronize()
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""


def share_of_hits(folder):
    hits, compiles = run_script(KERNELS, PUMICE_CACHE_DIR=folder, **alone(VULKAN)).stdout.split()
    return int(hits) / int(compiles)


def test_two_processes_warm_one_cache_and_damage_costs_only_time(tmp_path):
    folder = tmp_path / "new folder"
    with ThreadPoolExecutor() as pool:
        assert min(pool.map(share_of_hits, [folder, folder])) < 1
    assert share_of_hits(folder) == 1
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-4] + b"oops")
    assert share_of_hits(folder) == 0


def test_death_in_the_middle_of_a_write_leaves_the_cache_usable(tmp_path):
    source = textwrap.dedent(DIE_WHILE_WRITING + KERNELS)
    killed = run_script(
        source, check=False, PUMICE_CACHE_DIR=tmp_path, MESA_SHADER_CACHE_DISABLE="true", **alone(VULKAN)
    )
    assert killed.returncode == -signal.SIGXFSZ
    assert {entry.stat().st_size for entry in tmp_path.iterdir()} == {100}
    assert [share_of_hits(tmp_path), share_of_hits(tmp_path)] == [0, 1]
