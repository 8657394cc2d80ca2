"""Lightning has a registry of accelerators, but chooses devices, strategies and precision only for its own.

`Trainer` and `Fabric` each come in two packages, whose code is the same.
"""

import functools
from importlib import import_module
from typing import Any

import torch

from pumice.libraries.lightning_accelerator import PumiceAccelerator
from pumice.patching import Function, around
from pumice.torch.devices import get_device_name


def _choose_strategy(original: Function, connector: Any) -> Any:
    strategy = original(connector)
    if isinstance(connector.accelerator, PumiceAccelerator) and not isinstance(strategy, str):
        return type(strategy)(device=connector._parallel_devices[0])
    return strategy


def _with_mixed_precision(make: Function, original: Function, connector: Any) -> Any:
    # The first name is the Trainer's, and the second Fabric's. A user's own plug-in leaves it at float32.
    precision = getattr(connector, "_precision_flag", None) or connector._precision_input
    if isinstance(connector.accelerator, PumiceAccelerator) and precision in ("16-mixed", "bf16-mixed"):
        return make(precision, "pumice")
    return original(connector)


def _ddp_device_ids(original: Function, strategy: Any) -> Any:
    """Given any, Lightning would make a CUDA stream."""
    return None if strategy.root_device.type == "pumice" else original(strategy)


def _add_accelerator(package: str, registry: Any, connector: type) -> None:
    import_module(f"{package}.accelerators").Accelerator.register(PumiceAccelerator)
    registry.register("pumice", PumiceAccelerator, description="Pumice")
    around(connector, "_choose_auto_accelerator", "_choose_gpu_accelerator_backend")(lambda *_: "pumice")
    around(connector, "_choose_strategy")(_choose_strategy)
    mixed_precision = import_module(f"{package}.plugins.precision.amp").MixedPrecision
    around(connector, "_check_and_init_precision")(functools.partial(_with_mixed_precision, mixed_precision))


def _extend_fabric(package: str) -> None:
    connector = import_module(f"{package}.connector")
    _add_accelerator(package, connector.ACCELERATOR_REGISTRY, connector._Connector)
    around(import_module(f"{package}.strategies").DDPStrategy, "_determine_ddp_device_ids")(_ddp_device_ids)


def _extend_trainer(package: str) -> None:
    connector = import_module(f"{package}.trainer.connectors.accelerator_connector")
    _add_accelerator(package, connector.AcceleratorRegistry, connector._AcceleratorConnector)
    around(import_module(f"{package}.strategies").DDPStrategy, "determine_ddp_device_ids")(_ddp_device_ids)
    setup = import_module(f"{package}.trainer.setup")

    @around(setup, "_log_device_info")
    def _name_the_device(original: Function, trainer: Any) -> None:
        if isinstance(trainer.accelerator, PumiceAccelerator):
            device = trainer.strategy.root_device
            setup.rank_zero_info(f"Using {device} ({get_device_name(device)})")
        else:
            original(trainer)

    around(import_module(f"{package}.utilities.memory"), "is_cuda_out_of_memory")(
        lambda original, exception: isinstance(exception, torch.OutOfMemoryError) or original(exception)
    )


extend_fabric = functools.partial(_extend_fabric, "lightning.fabric")
extend_trainer = functools.partial(_extend_trainer, "lightning.pytorch")
extend_standalone_fabric = functools.partial(_extend_fabric, "lightning_fabric")
extend_standalone_trainer = functools.partial(_extend_trainer, "pytorch_lightning")
