"""The splits that scikit-learn lacks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, GroupShuffleSplit, train_test_split
from sklearn.model_selection._split import GroupsConsumerMixin
from sklearn.utils import _safe_indexing, check_consistent_length, check_random_state, indexable

from fastmetrics._inputs.containers import read
from fastmetrics._inputs.labels import key_codes
from fastmetrics._inputs.numbers import flat
from fastmetrics._inputs.options import integer, number
from fastmetrics._ordering.grouping import group_by_part, row_numbers
from fastmetrics._runtime.threads import materialise
from fastmetrics._runtime.types import Array, ArrayLike, frozen

_SIZE = integer(1) | number(0, 1, above=True, below=True)


def _ranks(values: ArrayLike, name: str) -> tuple[int, Array]:
    keys, codes = key_codes(flat(read(values, name), name), name)
    return len(keys), materialise(codes)


class LeaveLastOut(GroupsConsumerMixin, BaseCrossValidator):
    """One split, in which each user's last `n_last` interactions are the test set.

    Pass the users as `groups`. A user with no more than `n_last` rows stays wholly in training.

    Args:
        n_last: How many of each user's rows to test.
        time: Each row's time. Without it, and among equal times, later rows are later.
    """

    def __init__(self, n_last: int = 1, *, time: ArrayLike = None) -> None:
        integer(1)("n_last", n_last)
        self.n_last, self.time = n_last, time

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1

    def _iter_test_masks(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Array]:
        if groups is None:
            raise ValueError("LeaveLastOut needs groups=, the user of each row.")
        check_consistent_length(groups, self.time)
        n_users, users = _ranks(groups, "groups")
        rows = row_numbers(len(users))
        if self.time is not None:
            n_times, times = _ranks(self.time, "time")
            rows = materialise(group_by_part(times, n_times, [rows]).columns[0])
            users = frozen(users[rows])
        _, offsets, (rows,) = group_by_part(users, n_users, [rows])
        ends = offsets[1:][np.diff(offsets) > self.n_last]
        if not len(ends):
            raise ValueError(
                f"No user has more than {self.n_last} rows, so none can be both trained on and tested."
            )
        mask = np.zeros(len(users), bool)
        mask[materialise(rows)[ends[:, None] - np.arange(1, self.n_last + 1)]] = True
        yield mask


def train_valid_test_split(
    *arrays: Any,
    valid_size: float = 0.2,
    test_size: float = 0.2,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: ArrayLike = None,
    groups: ArrayLike = None,
) -> list[Any]:
    """Each array's training, validation and test rows, in that order.

    Args:
        valid_size: A share of the whole, or a count: of rows, or with `groups` of groups.
        test_size: Likewise.
        shuffle: Without it, the first rows train and the last ones test.
        stratify: Labels whose shares the three sets keep.
        groups: Ids whose rows stay together.
    """
    if not arrays:
        raise ValueError("Give at least one array to split.")
    if groups is not None and (stratify is not None or not shuffle):
        raise ValueError("groups cannot be combined with stratify or with shuffle=False.")
    *columns, stratify, groups = indexable(*arrays, stratify, groups)
    rest = np.arange(columns[0].shape[0] if hasattr(columns[0], "shape") else len(columns[0]))
    total, codes = (len(rest), None) if groups is None else _ranks(groups, "groups")
    counts = []
    for name, size in (("test_size", test_size), ("valid_size", valid_size)):
        _SIZE(name, size)
        counts.append(int(size) if size >= 1 else int(np.ceil(size * total * (1 - 1e-12))))
    if sum(counts) >= total:
        raise ValueError(
            f"valid_size and test_size take {sum(counts)} of {total}, which leaves nothing to train on."
        )
    rng, held_out = check_random_state(random_state), []
    for count in counts:
        if codes is None:
            labels = None if stratify is None else _safe_indexing(stratify, rest)
            rest, rows = train_test_split(
                rest, test_size=count, random_state=rng, shuffle=shuffle, stratify=labels
            )
        else:
            kept, taken = next(
                GroupShuffleSplit(1, test_size=count, random_state=rng).split(rest, groups=codes[rest])
            )
            rest, rows = rest[kept], rest[taken]
        held_out.append(rows)
    return [_safe_indexing(column, rows) for column in columns for rows in (rest, *reversed(held_out))]
