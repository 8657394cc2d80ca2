"""`torch.pumice`. Each name does what its namesake in `torch.cuda` does."""

from pumice.torch.devices import (
    _lazy_init,
    current_device,
    device,
    device_count,
    get_amp_supported_dtype,
    get_device_name,
    get_device_properties,
    init,
    is_available,
    is_bf16_supported,
    is_initialized,
    set_device,
    synchronize,
)
from pumice.torch.memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    memory_summary,
    reset_peak_memory_stats,
)
from pumice.torch.random import (
    _is_in_bad_fork,
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from pumice.torch.streams import Event, Stream, current_stream, default_stream, set_stream, stream

# Checkpointing replays the device's random numbers only if this is set. It asks once it has our tensors.
_initialized = True
