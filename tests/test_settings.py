"""Settings that only a process of its own can show."""

from harness import run_script

ONE_KERNEL = """
    assert (torch.arange(4, device="pumice") * 3).tolist() == [0, 3, 6, 9]
    print(pumice.stats()["disk_cache_hits"])
"""


def test_the_disk_cache_serves_the_next_process_and_survives_damage(tmp_path):
    def hits():
        return int(run_script(ONE_KERNEL, PUMICE_CACHE_DIR=tmp_path / "new folder").stdout)

    assert [hits(), hits()] == [0, 1]
    for entry in (tmp_path / "new folder").iterdir():
        entry.write_bytes(entry.read_bytes()[:-4] + b"oops")
    assert hits() == 0


def test_debugging_and_dumping(tmp_path):
    log = run_script(ONE_KERNEL, PUMICE_DEBUG=4, PUMICE_DUMP=tmp_path).stderr
    for expected in ["device 0 is", " ms  arange+mul [4]", "fused into 1", "#version 460"]:
        assert expected in log
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".comp", ".spv"]


def test_a_memory_limit_refuses_at_the_call_and_loses_nothing():
    run_script(
        """
        import pytest

        x = torch.ones(2**18, device="pumice")
        for _ in range(10):
            x = x + 1
        with pytest.raises(torch.OutOfMemoryError, match="3.00 MiB, with 1.00 MiB of 3.50 MiB"):
            x.repeat(3)
        assert x.mean() == 11
        assert pumice.stats()["peak_device_bytes"] <= 3.5 * 2**20
        """,
        PUMICE_MEMORY_LIMIT="3.5M",
    )
