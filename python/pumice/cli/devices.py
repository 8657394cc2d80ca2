"""`pumice devices`."""

import argparse
import dataclasses
import json
import sys

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from pumice import _core
from pumice.devices import DeviceInfo, discovered, in_use, usable_vulkan

Names = dict[int, list[str]]


def configure(parser: argparse.ArgumentParser) -> None:
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print JSON instead of a table")
    forms.add_argument("--report", action="store_true", help="print all that a bug report needs")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if options.report:
        # It imports NumPy, which the table does without.
        from pumice.setup.report import report

        for line in report():
            print(line)
        return 0

    devices = discovered()
    names: Names = {device.index: [] for device in devices}
    for number, device in enumerate(in_use()):
        names[device.index].append(f"pumice:{number}")

    if options.json:
        rows = [dataclasses.asdict(device) | {"used_as": names[device.index]} for device in devices]
        print(json.dumps(rows, indent=2))
    else:
        Console().print(tabulate(devices, names))
        if usable_vulkan(devices) and not _core.is_built_with_matrix_units():
            print("This build cannot use matrix units, because its Vulkan headers were too old.")
    if not usable_vulkan(devices):
        print(_core.explain_absence(), file=sys.stderr)
    return 0 if any(names.values()) else 1


def describe_driver(device: DeviceInfo) -> str:
    if device.is_vulkan:
        return f"{device.driver} (Vulkan {device.vulkan_version})".strip()
    return f"{device.driver}, {device.compute_units} thread{'s' * (device.compute_units > 1)}"


def tabulate(devices: list[DeviceInfo], names: Names) -> Table:
    table = Table(
        "#",
        "Name",
        "Kind",
        Column("Memory", no_wrap=True),
        "Driver",
        "Status",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for device in devices:
        status = Text(", ".join(names[device.index]), "green") or Text("not chosen")
        table.add_row(
            str(device.index),
            Text(device.name),
            device.kind,
            f"{device.total_memory / 2**30:.1f} GiB",
            Text(describe_driver(device)),
            Text(f"cannot be used: {device.problem}", "red") if device.problem else status,
        )
    return table
