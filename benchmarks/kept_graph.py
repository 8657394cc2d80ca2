"""Too much for a 6 GB card: ResNet-50's training step, while a second forward pass keeps its graph."""

import torch
import torch.nn.functional as F

import pumice.torch
from pumice.bench.jobs.vision import resnet50
from pumice.torch.devices import get_device_name
from pumice.torch.memory import max_memory_allocated


def main() -> None:
    torch.manual_seed(0)
    model = resnet50(classes=10).to("pumice")
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9, weight_decay=1e-4)
    images, labels = torch.randn(32, 3, 224, 224).to("pumice"), torch.randint(10, (32,)).to("pumice")

    loss = F.cross_entropy(model(images), labels)
    # As a script that measures its accuracy without `no_grad` does.
    kept = model(images)
    loss.backward()
    optimizer.step()

    total = sum(
        parameter.grad.square().sum().item() for parameter in model.parameters() if parameter.grad is not None
    )
    print(f"loss {loss.item():.6f}, and {F.cross_entropy(kept, labels).item():.6f} in the second pass")
    print(f"gradient norm {total**0.5:.6f}")
    print(f"{get_device_name()}: tensors took {max_memory_allocated() / 2**30:.2f} GiB at most")
    for name in "peak_device_bytes", "evicted_bytes", "restored_bytes":
        print(f"{name}: {pumice.stats()[name] / 2**30:.2f} GiB")


if __name__ == "__main__":
    main()
