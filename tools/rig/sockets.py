"""Unix sockets whose paths may be too long for a socket's address."""

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator


@contextmanager
def short_path(path: Path) -> Iterator[str]:
    """Gives a path to the same file that fits the 107 bytes of a socket's address."""
    directory = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{directory}/{path.name}"
    finally:
        os.close(directory)
