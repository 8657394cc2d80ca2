"""The registry of all that Pumice changes in other libraries. `pumice.patching` applies it.

It only names things, so reading it imports no library.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    name: str
    """As pip knows it."""
    tested: str
    """The versions, as pip would specify them."""


@dataclass(frozen=True)
class Patch:
    library: Library
    after: str
    """The module whose import it waits for. The rest of the library may not be importable yet."""
    function: str
    """Makes the change, as "module:name". It takes no arguments."""
    reason: str


BITSANDBYTES = Library("bitsandbytes", "==0.51.*")
KERAS = Library("keras", "==3.15.*")
TENSORBOARD = Library("tensorboard", "==2.22.*")
TORCH = Library("torch", ">=2.11,<2.17")

CALLERS_OF_CUDA = [TORCH, BITSANDBYTES]
"""Under `pumice run` these still hear that there is no CUDA, because they would call its libraries."""

FOR_THE_DEVICE = [
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.compiling:register",
        "Inductor has no code for the device",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.profiler:register",
        "the profiler would have the device time operations that run fused and later",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.torch.without_float64:register",
        "printing and GradScaler use float64, which many GPUs lack",
    ),
]
"""What `import pumice.torch` asks for."""

FOR_RUN = [
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.module:redirect",
        "scripts ask torch.cuda about devices, memory, streams and seeds",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.placement:redirect",
        'scripts make, move and load tensors on "cuda"',
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.tensor_types:redirect",
        "older scripts use torch.cuda.FloatTensor and its kin",
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.autocast:redirect",
        'scripts ask for mixed precision on "cuda"',
    ),
    Patch(
        TORCH,
        "pumice.torch",
        "pumice.run.cuda.parallel:redirect",
        "NCCL, Gloo and DataParallel refuse the device's tensors",
    ),
    Patch(
        KERAS,
        "keras.src.utils.module_utils",
        "pumice.run.hiding_tensorflow:from_keras",
        "it would take the stand-in for TensorFlow itself",
    ),
    Patch(
        TENSORBOARD,
        "tensorboard.compat",
        "pumice.run.hiding_tensorflow:from_tensorboard",
        "it would take the stand-in for TensorFlow itself",
    ),
    Patch(
        KERAS,
        "tensorflow",
        "tensorflow._eager:install",
        "tf.keras scripts call .numpy() on any tensor, and the arithmetic in keras.backend",
    ),
]
"""What `pumice run` asks for, beside the device's."""

FOR_KERAS = [
    Patch(
        KERAS,
        "pumice.keras",
        "pumice.keras.initializers:install",
        "the orthogonal initializer needs LAPACK",
    ),
    Patch(
        KERAS,
        "pumice.keras",
        "pumice.keras.placement:install",
        'to keras.device a GPU is "cuda", and models do not follow it',
    ),
    Patch(
        KERAS,
        "pumice.keras",
        "pumice.keras.steps:install",
        "steps would wait for the device, and be cut into different windows each time",
    ),
]
"""What `import pumice.keras` asks for."""

PATCHES = FOR_THE_DEVICE + FOR_RUN + FOR_KERAS
"""In the order in which they apply, so a later one wraps an earlier one."""
