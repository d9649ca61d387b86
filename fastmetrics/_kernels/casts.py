"""Casts for use inside kernels, where Numba infers the types and a type checker cannot.

Indexing with `U` values spares the test for a negative index, which stops loops from vectorising.
"""

from typing import Any

import numpy as np

U: Any = np.uint64
int32: Any = np.int32
int64: Any = np.int64
float64: Any = np.float64
