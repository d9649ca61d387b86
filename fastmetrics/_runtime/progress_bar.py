"""A progress bar for long runs, on a terminal or in a notebook."""

import contextlib
import sys
from collections.abc import Callable, Iterator

_DELAY_SECONDS = 1.5


def _is_watched() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def progress_bar(total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with each amount done. Anywhere else it shows nothing."""
    if not _is_watched():
        yield lambda done: None
        return
    from tqdm import tqdm

    scaled = total is None or total > 10**4
    with tqdm(total=total, unit=f" {unit}", unit_scale=scaled, delay=_DELAY_SECONDS, leave=False) as bar:
        yield bar.update
