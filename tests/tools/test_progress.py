"""What ./dev shows while it installs and builds."""

import os
import pty
import subprocess

from harness import ROOT

SCRIPT = f"""set -euo pipefail
source '{ROOT}/tools/progress.sh'
with_progress building '^step' 'no work' bash -c "$0"
"""


def start(command, **streams):
    return subprocess.Popen(["bash", "-c", SCRIPT, command], env=os.environ | {"TERM": "xterm"}, **streams)


def test_a_run_with_nothing_to_do_is_silent():
    with start("echo no work", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert (process.communicate(), process.returncode) == ((b"", b""), 0)


def test_a_log_gets_each_line_as_it_comes_and_a_failure_keeps_its_status():
    command = "echo step 1; read; printf 'an err'; sleep 1.2; printf or; exit 3"
    with start(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert [process.stderr.readline() for _ in range(2)] == ["dev: building\n", "step 1\n"]
        process.stdin.close()
        assert process.stderr.read().startswith("an error\ndev: building took ")
    assert process.returncode == 3


def test_a_terminal_keeps_warnings_and_has_one_line_for_the_steps():
    screen, terminal = pty.openpty()
    assert start("echo step 1; echo a warning; echo step 2", stderr=terminal).wait() == 0
    os.write(terminal, b"\0")
    output = ""
    while not output.endswith("\0"):
        output += os.read(screen, 4096).decode()
    os.close(terminal)
    os.close(screen)
    assert "step 2" in output
    title, warning, summary, _ = (line.rpartition("\r\x1b[K")[2] for line in output.split("\r\n"))
    assert (title, warning) == ("dev: building", "a warning")
    assert summary.startswith("dev: building took ")
