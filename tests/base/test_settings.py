"""Settings that only a process of its own can show."""

from harness import CPU_DEVICE, SCRIPTS, VULKAN, alone, run_process, run_script

ONE_KERNEL = 'assert (torch.arange(4, device="pumice") * 3).tolist() == [0, 3, 6, 9]'


def test_debugging_and_dumping(tmp_path):
    log = run_script(ONE_KERNEL, PUMICE_DEBUG=4, PUMICE_DUMP=tmp_path, **alone(VULKAN)).stderr
    for expected in ["device 0 is", " ms  arange+mul [4]", "fused into 1", "#version 460"]:
        assert expected in log
    # Only some drivers report on their kernels.
    assert sorted(path.suffix for path in tmp_path.iterdir() if path.suffix != ".txt") == [".comp", ".spv"]


def test_the_cpu_device_is_debugged_likewise_and_has_no_source_to_dump(tmp_path):
    log = run_script(ONE_KERNEL, PUMICE_DEBUG=4, PUMICE_DUMP=tmp_path, **alone(CPU_DEVICE)).stderr
    for expected in ["device 0 is CPU", " ms  arange+mul [4]", "fused into 1", "Call index to temporary"]:
        assert expected in log
    assert not any(tmp_path.iterdir())


def test_kernels_are_right_with_64_bit_indices(tmp_path):
    checks = SCRIPTS / "every_family.py"
    result = run_process(
        *["-m", "pytest", "-p", "no:cacheprovider", checks],
        check=False,
        PUMICE_WIDE_INDEX_FROM=1,
        PUMICE_DUMP=tmp_path,
        **alone(VULKAN),
    )
    assert result.returncode == 0, result.stdout
    sources = [path.read_text() for path in tmp_path.glob("*.comp")]
    assert sources
    assert not any("_axis0(uint index)" in source for source in sources)
