"""Exchanges between all ranks. With `async_op` too, each has ended when it returns."""

import enum
import pickle
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import tandem
from tandem import _C, Tensor
from tandem.distributed.distributed_c10d import _world

ReduceOp = enum.Enum("ReduceOp", "SUM AVG PRODUCT MIN MAX")


class Work:
    """An exchange that has ended."""

    def wait(self, timeout: Any = None) -> bool:
        return True

    is_completed = wait


def _is_own(call: str, rank: int, group: Any) -> bool:
    if not 0 <= rank < _world(group).ranks:
        raise ValueError(f"{call}: rank {rank} is out of range for {_world().ranks} ranks")
    return rank == _world().own_rank


def _fill(call: str, targets: Any, rows: Any) -> None:
    """Copies each row to its target, with no broadcasting and no conversion."""
    have, need = ([(tuple(x.shape), x.dtype) for x in xs] for xs in (targets or (), rows))
    if have != need:
        raise ValueError(f"{call}: the tensors must be {need}, but are {have}")
    for target, row in zip(targets, rows, strict=True):
        target.detach().copy_(row.detach())


def barrier(group: Any = None, async_op: bool = False, device_ids: Any = None) -> Work | None:
    """Waits for every rank to come here."""
    _world(group)
    _C._barrier()
    return Work() if async_op else None


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None,
               async_op: bool = False) -> Work | None:  # fmt: skip
    """Reduces the ranks' tensors, in place on all of them."""
    _world(group)
    _C._all_reduce(tensor.data, op.name)
    return Work() if async_op else None


def reduce(tensor: Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, group: Any = None,
           async_op: bool = False) -> Work | None:  # fmt: skip
    """As `all_reduce`, but only the tensor of `dst` changes."""
    own = tensor if _is_own("reduce", dst, group) else tensor.detach().clone()
    return all_reduce(own, op, group, async_op)


def broadcast(tensor: Tensor, src: int, group: Any = None, async_op: bool = False) -> Work | None:
    """Copies the tensor of `src` to every rank's."""
    _world(group)
    _C._broadcast(tensor.data, src)
    return Work() if async_op else None


def gather(tensor: Tensor, gather_list: Any = None, dst: int = 0, group: Any = None,
           async_op: bool = False) -> Work | None:  # fmt: skip
    """Fills the list of `dst` with each rank's tensor."""
    is_own, rows = _is_own("gather", dst, group), _C._all_gather(tensor)
    if is_own:
        _fill("gather", gather_list, rows)
    return Work() if async_op else None


def all_gather(tensor_list: Any, tensor: Tensor, group: Any = None,
               async_op: bool = False) -> Work | None:  # fmt: skip
    """Fills every rank's list with each rank's tensor."""
    return gather(tensor, tensor_list, _world(group).own_rank, group, async_op)


def all_gather_into_tensor(output_tensor: Tensor, input_tensor: Tensor, group: Any = None,
                           async_op: bool = False) -> Work | None:  # fmt: skip
    """Fills `output_tensor` with the ranks' tensors, concatenated or stacked."""
    _world(group)
    rows = _C._all_gather(input_tensor)
    is_stacked = output_tensor.dim() == rows.dim() or rows.dim() == 1
    _fill("all_gather_into_tensor", [output_tensor], [rows if is_stacked else rows.flatten(0, 1)])
    return Work() if async_op else None


def scatter(tensor: Tensor, scatter_list: Any = None, src: int = 0, group: Any = None,
            async_op: bool = False) -> Work | None:  # fmt: skip
    """Gives each rank its tensor of the list of `src`."""
    rows = tensor.new_empty(_world(group).ranks, *tensor.shape)
    if _is_own("scatter", src, group):
        _fill("scatter", [*rows], scatter_list or ())
    work = broadcast(rows, src, group, async_op)
    tensor.detach().copy_(rows[_world().own_rank])
    return work


def reduce_scatter_tensor(output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM,
                          group: Any = None, async_op: bool = False) -> Work | None:  # fmt: skip
    """Reduces the ranks' inputs, and gives each rank its part of the first dimension."""
    rows = input.detach().reshape(_world(group).ranks, *output.shape).clone()
    work = all_reduce(rows, op, group, async_op)
    _fill("reduce_scatter_tensor", [output], [rows[_world().own_rank]])
    return work


def reduce_scatter(output: Tensor, input_list: Any, *args: Any, **kwargs: Any) -> Work | None:
    """As `reduce_scatter_tensor`, with a tensor for each rank."""
    return reduce_scatter_tensor(output, tandem.stack(input_list), *args, **kwargs)


def _object_of(rank: int, value: Any) -> Any:
    """Returns the value of `rank` on every rank, by way of a pickle."""
    data = pickle.dumps(value) if _is_own("broadcast", rank, None) else b""
    broadcast(length := tandem.tensor(len(data), device="cpu"), rank)
    shared = bytearray(data.ljust(int(length)))
    broadcast(tandem.frombuffer(shared, dtype=tandem.uint8), rank)
    return pickle.loads(shared)


def broadcast_object_list(object_list: list[Any], src: int = 0, group: Any = None,
                          device: Any = None) -> None:  # fmt: skip
    """Replaces the items of every other rank's list by those of `src`."""
    items = _object_of(src, object_list)
    if src != _world(group).own_rank:
        object_list[:] = items


def gather_object(
    obj: Any, object_gather_list: Any = None, dst: int = 0, group: Any = None
) -> None:
    """Fills the list of `dst` with each rank's object."""
    is_own = _is_own("gather_object", dst, group)
    for rank in range(_world().ranks):
        theirs = _object_of(rank, obj)
        if is_own:
            object_gather_list[rank] = theirs


def all_gather_object(object_list: list[Any], obj: Any, group: Any = None) -> None:
    """Fills every rank's list with each rank's object."""
    gather_object(obj, object_list, _world(group).own_rank, group)


def _broadcast_all(tensors: Iterable[Tensor], src: int, bucket_bytes: int = 25 << 20) -> None:
    """Sends small tensors together. A backward pass does not count these writes as changes."""
    buckets, sizes = defaultdict[Any, list[Tensor]](list), defaultdict[Any, int](int)
    for x in tensors:
        kind = x.dtype, x.device
        sizes[kind] += x.numel() * x.element_size()
        buckets[kind, sizes[kind] // bucket_bytes].append(x.data)
    for bucket in buckets.values():
        broadcast(flat := tandem.cat([x.flatten() for x in bucket]), src)
        if src != _world().own_rank:
            for x, values in zip(bucket, flat.split([x.numel() for x in bucket]), strict=True):
                x.copy_(values.view(x.shape))
