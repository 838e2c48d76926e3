"""Progress bars for long work, shown only to a person at a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(steps: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Pass `steps` through, with a bar on standard error once they have taken a second."""
    if not sys.stderr.isatty():
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=label, total=total, delay=1, leave=False)
