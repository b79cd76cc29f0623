"""Where the library's words go. They arrive as bytes, since they may quote any file."""

import inspect
import os
import sys
import warnings
from pathlib import Path
from typing import TextIO

import torch

_LIBRARIES = (f"{Path(__file__).parent}{os.sep}", f"{Path(torch.__file__).parent}{os.sep}")


class OdeonWarning(UserWarning):
    """The category of all that Odeon warns of."""


def _write(stream: TextIO | None, text: bytes) -> None:
    if stream is not None:
        stream.write(text.decode(errors="replace"))
        stream.flush()


def write_results(text: bytes) -> None:
    _write(sys.stdout, text)


def write_progress(text: bytes) -> None:
    _write(sys.stderr, text)


def report_saved(folder: bytes) -> None:
    write_progress(b"stopped and saved in %s; to go on, call train with resume=True\n" % folder)


def redraws_lines() -> bool:
    """A notebook is no terminal, but it too starts a line again at a carriage return."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


def warn(message: bytes) -> None:
    """Blames the line of the user's own code."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message.decode(errors="replace"), OdeonWarning, stacklevel=level)
