"""`pumice setup`."""

import argparse
import os
import re
import sys

from rich import box
from rich.console import Console
from rich.prompt import Confirm, Prompt
from rich.table import Column, Table
from rich.text import Text

from pumice import _core
from pumice.cli.devices import describe_driver
from pumice.devices import DeviceInfo, chosen_by, discovered, in_use, usable_vulkan
from pumice.setup.advice import what_to_install


class YesOrNo(Confirm):
    def process_response(self, value: str) -> bool:
        return super().process_response({"yes": "y", "no": "n"}.get(value.strip().lower(), value))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="the device's number in the list, part of its name, or cpu")
    parser.add_argument(
        "--yes", "-y", action="store_true", help="ask nothing, and save the choice if it passes"
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    console = Console(markup=False, highlight=False, emoji=False)
    may_ask = not options.yes and all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    try:
        set_up(console, options, may_ask)
    except (KeyboardInterrupt, EOFError):
        print("\nStopped. Nothing was saved.", file=sys.stderr)
        return 130
    return 0


def set_up(console: Console, options: argparse.Namespace, may_ask: bool) -> None:
    # It imports NumPy, which the other commands do without.
    from pumice.setup.trial import try_out

    show_devices(console)
    device = chosen_by(options.device, "--device")[0] if options.device else choose(console, may_ask)
    console.print(f"Checking device {device.index}, {device.name}", soft_wrap=True)
    with console.status("running"):
        outcomes = try_out(device)
    for outcome in outcomes:
        console.print(f"  {outcome}", style="green" if outcome.passed else "red", soft_wrap=True)
    if not all(outcome.passed for outcome in outcomes):
        remedy = "Update its driver. If that does not help," if device.is_vulkan else "Please"
        raise RuntimeError(
            f"the device failed a check, so nothing was saved. {remedy} "
            "report it with the output of `pumice devices --report`"
        )
    if device.kind == "software":
        console.print("The CPU device is faster than a software driver: pumice setup --device cpu")

    question = Text(f"Save it as the default, in {_core.settings_file()}?")
    if options.yes or (may_ask and YesOrNo.ask(question, default=True, console=console)):
        save(console, device)
    else:
        console.print("Nothing was saved." + ("" if may_ask else " --yes saves the choice."))


def show_devices(console: Console) -> None:
    devices = discovered()
    console.print(tabulate(devices))
    if not usable_vulkan(devices):
        console.print(cause_in(_core.explain_absence()), soft_wrap=True)
    if not any(device.is_gpu for device in usable_vulkan(devices)):
        console.print(
            f"No GPU was found. Pumice works on the CPU too.\n{what_to_install()}\n", soft_wrap=True
        )


def cause_in(message: str) -> str:
    """Without the list of devices that follows it, which the table has."""
    return message.splitlines()[0].removesuffix(" Devices:")


def current_choice() -> tuple[list[DeviceInfo], str]:
    """The devices in use. If the settings name one that is gone, the default ones, and why."""
    try:
        # PUMICE_EMULATE leaves none if there is no Vulkan device.
        return in_use() or chosen_by(None), ""
    except RuntimeError as error:
        return chosen_by(None), cause_in(str(error))


def choose(console: Console, may_ask: bool) -> DeviceInfo:
    (default, *_), complaint = current_choice()
    if complaint:
        console.print(complaint, style="yellow", soft_wrap=True)
    usable = {str(device.index): device for device in discovered() if not device.problem}
    if not may_ask or len(usable) == 1:
        return usable[str(default.index)]
    return usable[
        Prompt.ask("Default device", choices=[*usable], default=str(default.index), console=console)
    ]


def lasting_name(device: DeviceInfo) -> str:
    """A number can change with the hardware, and the end of a name, in brackets, with the driver."""
    # The CPU answers only to the start of its name, whose rest may hold its integrated GPU's.
    rivals = [other for other in discovered() if other.is_vulkan and other.index != device.index]
    for name in re.split(r" \(|,", device.name)[0], device.name:
        if not any(name.lower() in other.name.lower() for other in rivals):
            return name
    return str(device.index)


def save(console: Console, device: DeviceInfo) -> None:
    before, _ = current_choice()
    # The other GPUs stay in use, after it.
    devices = [device, *(other for other in before if other.is_gpu)]
    _core.save_setting("device", ",".join(dict.fromkeys(map(lasting_name, devices))))
    console.print(f"Saved in {_core.settings_file()}", soft_wrap=True)
    if not any(each.is_gpu for each in devices):
        console.print("No GPU will be used, even a new one, until you run `pumice setup` again.")
    if os.environ.get("PUMICE_DEVICE", "").strip():
        console.print("PUMICE_DEVICE is set, and overrides the file until you unset it.", style="yellow")


def fast_paths(device: DeviceInfo) -> str:
    paths = {
        "bfloat16 products": not device.is_vulkan and _core.cpu_has_bfloat16(),
        "float16 matrix units": device.fast_matrix_units and device.float16_matrix,
        "bfloat16 matrix units": device.fast_matrix_units and device.bfloat16_matrix,
        "8-bit storage": device.storage_8bit,
        "16-bit storage": device.storage_16bit,
        "float64": device.float64,
        "unified memory": device.unified_memory,
    }
    return ", ".join(name for name, is_there in paths.items() if is_there) or "none"


def tabulate(devices: list[DeviceInfo]) -> Table:
    table = Table(
        "#",
        "Name",
        Column("Memory", no_wrap=True),
        "Driver",
        "Fast paths",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for device in devices:
        table.add_row(
            str(device.index),
            Text(f"{device.name}, {device.kind}"),
            f"{device.total_memory / 2**30:.1f} GiB",
            Text(device.driver if device.is_vulkan else describe_driver(device)),
            Text(f"cannot be used: {device.problem}", "red") if device.problem else fast_paths(device),
        )
    return table
