"""The process group "pumice". It copies tensors to the host, where PyTorch's own Gloo exchanges them."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
from torch import distributed
from torch._C._distributed_c10d import Store, _create_work_from_future  # type: ignore[attr-defined]
from torch.distributed import ProcessGroup, ProcessGroupGloo, Work
from torch.utils._pytree import tree_leaves, tree_map_only


def _on_host(tensors: Any) -> Any:
    # Gloo takes a tensor's memory as it lies, so the ranks must agree on its order.
    return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu().contiguous(), tensors)


def _copy_back(tensors: Any, staged: Any) -> None:
    for tensor, result in zip(tree_leaves(tensors), tree_leaves(staged), strict=True):
        tensor.detach().copy_(result)


def _finished(outputs: Any) -> Work:
    done: torch.futures.Future[Any] = torch.futures.Future()
    done.set_result(tree_leaves(outputs))
    work: Work = _create_work_from_future(done)
    return work


def _collective(name: str, older_name: str = "", flat: bool = False) -> Callable[..., Work]:
    """Every collective writes its first argument, and only reads its others.

    It finishes before it returns. An upload from Gloo's thread would land at a different point of the queue
    in each step, and so would keep compiling new kernels.

    `flat` is for those that NCCL takes in any shape of the right size, but Gloo splits by rows.
    """
    name = name if hasattr(ProcessGroup, name) else older_name

    def run(group: "HostStagedGroup", outputs: Any, *args: Any, **kwargs: Any) -> Work:
        staged = _on_host((outputs, *args))
        given = tree_map_only(torch.Tensor, torch.flatten, staged) if flat else staged
        getattr(group.on_host, name)(*given, **kwargs).wait()
        _copy_back(outputs, staged[0])
        return _finished(outputs)

    return run


class _Receipt(Work):
    """A receive that has started. Two ranks may both start one before either sends."""

    def __init__(self, tensors: list[torch.Tensor], receive: Callable[[list[torch.Tensor]], Work]) -> None:
        super().__init__()
        self._tensors, self._staged = tensors, _on_host(tensors)
        self._on_host = receive(self._staged)
        self._has_arrived = False

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        if not self._has_arrived:
            self._on_host.wait(timeout)
            _copy_back(self._tensors, self._staged)
            self._has_arrived = True
        return True

    def is_completed(self) -> bool:
        return self._has_arrived

    def _source_rank(self) -> int:
        return self._on_host._source_rank()


class HostStagedGroup(ProcessGroup):
    def __init__(self, store: Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)  # type: ignore[call-arg]
        gloo = ProcessGroupGloo(store, rank, size, timeout)
        self.on_host: Any = ProcessGroup(store, rank, size)
        for group in self, self.on_host:
            group._set_default_backend(ProcessGroup.BackendType.GLOO)
            group._register_backend(torch.device("cpu"), ProcessGroup.BackendType.GLOO, gloo)
        # PyTorch asks for the back end of the device that a group is bound to.
        self._register_backend(torch.device("pumice"), ProcessGroup.BackendType.GLOO, gloo)

    def getBackendName(self) -> str:
        return "pumice"

    allgather = _collective("allgather")
    allgather_coalesced = _collective("allgather_coalesced")
    all_gather_single = _allgather_base = _collective("all_gather_single", "_allgather_base", flat=True)
    all_gather_single_coalesced = allgather_into_tensor_coalesced = _collective(
        "all_gather_single_coalesced", "allgather_into_tensor_coalesced", flat=True
    )
    allreduce = _collective("allreduce")
    allreduce_coalesced = _collective("allreduce_coalesced")
    all_to_all_single = alltoall_base = _collective("all_to_all_single", "alltoall_base")
    broadcast = _collective("broadcast")
    gather = _collective("gather")
    reduce = _collective("reduce")
    reduce_scatter = _collective("reduce_scatter")
    reduce_scatter_single = _reduce_scatter_base = _collective(
        "reduce_scatter_single", "_reduce_scatter_base", flat=True
    )
    reduce_scatter_single_coalesced = reduce_scatter_tensor_coalesced = _collective(
        "reduce_scatter_single_coalesced", "reduce_scatter_tensor_coalesced", flat=True
    )
    scatter = _collective("scatter")

    def alltoall(self, outputs: list[torch.Tensor], inputs: list[torch.Tensor], opts: Any = None) -> Work:
        """Gloo lacks this in torch 2.11."""
        sent = torch.cat([tensor.flatten() for tensor in _on_host(inputs)])
        sizes = [[tensor.numel() for tensor in tensors] for tensors in (outputs, inputs)]
        received = sent.new_empty(sum(sizes[0]))
        self.all_to_all_single(received, sent, *sizes, opts or distributed.AllToAllOptions())
        for output, piece in zip(outputs, received.split(sizes[0]), strict=True):
            output.detach().copy_(piece.view(output.shape))
        return _finished(outputs)

    def barrier(self, opts: Any = None) -> Any:
        options = distributed.BarrierOptions()
        if opts is not None:
            options.timeout = opts.timeout
        return self.on_host.barrier(options)

    def send(self, tensors: list[torch.Tensor], dstRank: int, tag: int) -> Any:
        return self.on_host.send(_on_host(tensors), dstRank, tag)

    def recv(self, tensors: list[torch.Tensor], srcRank: int, tag: int) -> Work:
        return _Receipt(tensors, lambda staged: self.on_host.recv(staged, srcRank, tag))

    def recv_anysource(self, tensors: list[torch.Tensor], tag: int) -> Work:
        return _Receipt(tensors, lambda staged: self.on_host.recv_anysource(staged, tag))


def register() -> None:
    distributed.Backend.register_backend("pumice", HostStagedGroup, devices=["cpu", "pumice"])
