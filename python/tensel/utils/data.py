"""Data sets, and loaders that pass over them in batches on the calling thread."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

from tensel import _C, _types, errors
from tensel._C import Generator, Tensor, ops

__all__ = ["DataLoader", "Dataset", "Subset", "TensorDataset", "default_collate", "random_split"]

T_co = TypeVar("T_co", covariant=True)


class Dataset(Generic[T_co]):
    """Samples by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, index: int) -> T_co:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """The rows of equally long tensors. A loader gathers its batches in C++."""

    def __init__(self, *tensors: Tensor) -> None:
        lengths = [len(tensor) for tensor in tensors]
        if len(set(lengths)) != 1:
            raise errors.ShapeError(f"TensorDataset: needs equally long tensors, got {lengths}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[T_co]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[T_co], indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, index: int) -> T_co:
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Dataset[T_co], lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset[T_co]]:
    """Random disjoint subsets, whose lengths are counts or else fractions that add up to 1."""
    total = len(dataset)
    counts = [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1) and min(lengths) >= 0:
        counts = [int(total * fraction) for fraction in lengths]
        for i in range(total - sum(counts)):
            counts[i % len(counts)] += 1
    if sum(counts) != total or min(counts) < 0:
        raise errors.ValueError(f"random_split: the lengths must add up to {total}, got {lengths}")
    order = ops.randperm(total, generator=generator).tolist()
    ends = itertools.accumulate(counts)
    return [Subset(dataset, order[end - n : end]) for end, n in zip(ends, counts, strict=True)]


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks the tensors, arrays and numbers of the samples, through dicts, tuples and lists."""
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Mapping):
        return {key: default_collate([sample[key] for sample in batch]) for key in first}
    if isinstance(first, list | tuple):
        fields = [default_collate(field) for field in zip(*batch, strict=True)]
        return type(first)(*fields) if hasattr(first, "_fields") else fields
    if isinstance(first, int | float):
        return ops.tensor(batch, dtype=_types.float64 if isinstance(first, float) else None)
    return ops.stack([ops.as_tensor(sample) for sample in batch])


class DataLoader(Generic[T_co]):
    """Batches of a data set. Each loop over it is one pass, in a new order with `shuffle`.

    As a part of a checkpoint it goes on where it stopped, also within a pass.
    """

    def __init__(
        self,
        dataset: Dataset[T_co] | Sequence[T_co],
        batch_size: int = 1,
        shuffle: bool | None = False,
        *,
        num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        drop_last: bool = False,
        generator: Generator | None = None,
    ) -> None:
        if num_workers != 0:
            raise errors.ValueError(f"DataLoader: num_workers must be 0, got {num_workers}")
        self.dataset = dataset
        self.batch_size = batch_size
        self.collate_fn = collate_fn or default_collate
        self.drop_last = drop_last
        self.generator = generator
        self._shuffle = bool(shuffle)
        self._gathers = type(dataset) is TensorDataset and collate_fn is None
        self._cursor = self._new_cursor()
        self._cursor_is_busy = False

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("batch_size", "collate_fn", "dataset", "drop_last") and name in vars(self):
            raise AttributeError(f"DataLoader: {name} is fixed; make a new loader")
        super().__setattr__(name, value)

    def _new_cursor(self) -> _C.BatchCursor:
        dataset: Any = self.dataset
        tensors = dataset.tensors if self._gathers else [ops.arange(len(dataset))]
        self._length = len(dataset)
        return _C.batch_cursor(tensors, self.batch_size, self._shuffle, self.drop_last)

    def _stateful(self) -> _C.BatchCursor:
        if len(self.dataset) != self._length:
            self._cursor = self._new_cursor()
        return self._cursor

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cursor": None, "_cursor_is_busy": False}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._cursor = self._new_cursor()

    def __len__(self) -> int:
        return self._stateful().size()

    def __iter__(self) -> Iterator[Any]:
        # A loop within a loop has a position of its own.
        is_outermost = not self._cursor_is_busy
        cursor = self._stateful() if is_outermost else self._new_cursor()
        self._cursor_is_busy = True
        try:
            cursor.start(self.generator)
            while batch := cursor.next():
                if self._gathers:
                    yield list(batch)
                else:
                    yield self.collate_fn([self.dataset[index] for index in batch[0].tolist()])
        finally:
            if is_outermost:
                self._cursor_is_busy = False
