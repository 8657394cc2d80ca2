import pumice
from pumice.bench.runners.pytorch import TorchDevice
from pumice.torch.devices import get_device_name
from pumice.torch.memory import mem_get_info

# The peers on the same cores reuse one result's memory, where these held results each need their own.
MOST_HELD_NATIVE_BYTES = 256 * 2**20


class Pumice(TorchDevice):
    kind = "pumice"
    drops_unread_work = True

    def open(self) -> str:
        # Asking every device for its name would open them all.
        return get_device_name()

    def most_held_bytes(self) -> int:
        free, _ = mem_get_info()
        return min(MOST_HELD_NATIVE_BYTES if self.request.threads else super().most_held_bytes(), free // 4)

    def take_counters(self) -> dict[str, int]:
        counters = pumice.stats()
        pumice.reset_stats()
        return counters
