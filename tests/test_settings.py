"""Settings that only a process of its own can show."""

from harness import SCRIPTS, run_process, run_script

ONE_KERNEL = 'assert (torch.arange(4, device="pumice") * 3).tolist() == [0, 3, 6, 9]'


def test_debugging_and_dumping(tmp_path):
    log = run_script(ONE_KERNEL, PUMICE_DEBUG=4, PUMICE_DUMP=tmp_path).stderr
    for expected in ["device 0 is", " ms  arange+mul [4]", "fused into 1", "#version 460"]:
        assert expected in log
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".comp", ".spv"]


def test_kernels_are_right_with_64_bit_indices(tmp_path):
    checks = SCRIPTS / "every_family.py"
    result = run_process(
        *["-m", "pytest", "-p", "no:cacheprovider", checks],
        check=False,
        PUMICE_WIDE_INDEX_FROM=1,
        PUMICE_DUMP=tmp_path,
    )
    assert result.returncode == 0, result.stdout
    sources = [path.read_text() for path in tmp_path.glob("*.comp")]
    assert sources
    assert not any("_axis0(uint index)" in source for source in sources)
