"""One of torchrun's two ranks, written for CUDA. Checks the collectives, and then DDP against the CPU."""

import copy
import os

import torch
import torch.distributed as dist
from torch import nn

rank = int(os.environ["LOCAL_RANK"])
torch.cuda.set_device(rank)
dist.init_process_group("nccl", device_id=torch.device("cuda", rank))
other = 1 - rank


def mine():
    return torch.tensor([1.0, 2.0]).add(10 * rank).cuda()


def empty(*shape):
    return torch.empty(*shape, device="cuda")


x = mine()
assert dist.all_reduce(x, async_op=True).get_future().wait()[0] is x
assert x.tolist() == [12, 14]
dist.all_reduce(x := mine(), dist.ReduceOp.AVG)
assert x.tolist() == [6, 7]
dist.all_reduce(x := mine().cpu(), dist.ReduceOp.MAX, group=dist.new_group(backend="gloo"))
assert x.tolist() == [11, 12]
dist.reduce(x := mine(), dst=1)
assert rank == 0 or x.tolist() == [12, 14]
dist.broadcast(x := mine(), src=1)
assert x.tolist() == [11, 12]
dist.all_gather(parts := [empty(2), empty(2)], mine())
assert [part.tolist() for part in parts] == [[1, 2], [11, 12]]
dist.all_gather_into_tensor(x := empty(4), mine())
assert x.tolist() == [1, 2, 11, 12]
dist.gather(mine(), parts := [empty(2), empty(2)] if rank == 0 else None)
assert rank == 1 or parts[1].tolist() == [11, 12]
dist.scatter(x := empty(1), list(mine().chunk(2)) if rank == 0 else None)
assert x.tolist() == [1 + rank]
dist.reduce_scatter_tensor(x := empty(1), mine())
assert x.tolist() == [12 + 2 * rank]
dist.reduce_scatter(x := empty(1), list(mine().chunk(2)))
assert x.tolist() == [12 + 2 * rank]
dist.all_to_all_single(x := empty(2), mine())
assert x.tolist() == [1 + rank, 11 + rank]
dist.all_to_all(parts := [empty(1), empty(1)], list(mine().chunk(2)))
assert [part.item() for part in parts] == [1 + rank, 11 + rank]
dist.all_gather_object(names := [None, None], f"rank {rank}")
assert names == ["rank 0", "rank 1"]
exchange = [dist.P2POp(dist.irecv, x := empty(2), other), dist.P2POp(dist.isend, mine(), other)]
for work in dist.batch_isend_irecv(exchange):
    work.wait()
assert x.tolist() == [1 + 10 * other, 2 + 10 * other]
if rank == 0:
    dist.send(mine(), 1)
else:
    assert dist.recv(x := empty(2)) == 0
    assert x.tolist() == [1, 2]
dist.barrier(device_ids=[rank])
dist.monitored_barrier()


def train(model, points, labels):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(3):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(points), labels).backward()
        optimizer.step()


torch.manual_seed(0)
points, whole = torch.randn(32, 8), nn.Sequential(nn.Linear(8, 2), nn.BatchNorm1d(2))
labels = (points[:, 0] > 0).long()
# The ranks start apart, so that DDP has to broadcast the weights too.
half = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole))
if rank == 1:
    half[0].reset_parameters()
train(
    nn.parallel.DistributedDataParallel(half.to(rank), device_ids=[rank]),
    points[rank::2],
    labels[rank::2].cuda(),
)
train(whole, points, labels)
torch.testing.assert_close(half.state_dict(), whole.state_dict(), check_device=False)
print(f"rank {rank} trained on {half[0].weight.device}\n", end="")
dist.destroy_process_group()
