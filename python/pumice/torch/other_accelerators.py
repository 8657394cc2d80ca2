"""PyTorch has one accelerator, and a registered device always takes that place.

Autograd then finds no stream for another accelerator's tensors, and fails an internal assertion. No hook
changes that, so all that can be done is to say it beforehand.
"""

import warnings

import torch


def warn_of_those_displaced() -> None:
    for name, module in {"CUDA": torch.cuda, "XPU": torch.xpu, "MPS": torch.backends.mps}.items():
        with warnings.catch_warnings():
            # Whoever has a driver that is too old for it has no need to hear so from here.
            warnings.simplefilter("ignore")
            is_available = module.is_available()
        if is_available:
            warnings.warn(
                f"{name} is available, but importing pumice.torch makes Pumice PyTorch's only accelerator, "
                f"so backward passes on {name} tensors will fail in this process. Train on {name} in a "
                "process that does not import it.",
                RuntimeWarning,
                stacklevel=3,
            )
