"""Moves tables between memory and the CSV files of a run, without losing a digit."""

import csv
import datetime
import importlib
import importlib.util
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from ._native import InputError

# An empty row would be skipped, so a missing value has a word.
_MISSING = "NaN"


def is_table(data: object) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "reset_index")


class GivenTable:
    """A DataFrame or a dict of arrays, as columns of text."""

    def __init__(self, data: Any) -> None:
        self.time = "t"
        """The likely column of times."""
        self.zone = ""
        self._columns: dict[str, list[str]] = {}
        for name, values in (data if isinstance(data, Mapping) else self._flat(data)).items():
            self._add(str(name), values)
        lengths = {name: len(cells) for name, cells in self._columns.items()}
        if len(set(lengths.values())) != 1:
            raise InputError(f"data needs columns of one length, got {lengths}")

    def _flat(self, frame: Any) -> Any:
        """An index becomes a column if it has a name or holds dates."""
        frame = frame.to_frame() if frame.ndim == 1 else frame
        if frame.index.dtype.kind == "M" and frame.index.name is None:
            frame = frame.rename_axis("time")
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        if levels and "t" not in (*levels, *frame):
            self.time = str(levels[-1])
        return frame.reset_index(levels) if levels else frame

    def _add(self, name: str, values: Any) -> None:
        if name in self._columns:
            raise InputError(f"data has two columns called '{name}'")
        if getattr(values, "ndim", 1) == 2:
            for i in range(values.shape[1]):
                self._add(f"{name}[{i}]", values[:, i])
            return
        items = _items_of(name, values)
        zone = getattr(items[0], "tzinfo", None) if items else None
        self.zone = self.zone or getattr(zone, "key", None) or getattr(zone, "zone", None) or ""
        self._columns[name] = [_cell(name, item) for item in items]

    def write(self, file: Path) -> None:
        columns = dict(self._columns)
        if len(columns) == 1:
            # Without commas between cells, the reader could not tell what the point in 1.234 is.
            (cells,) = columns.values()
            columns["(row)"] = [str(row) for row in range(len(cells))]
        with open(file, "w", newline="", encoding="utf-8") as stream:
            writer = csv.writer(stream)
            writer.writerow(columns)
            writer.writerows(zip(*columns.values(), strict=True))


def _items_of(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise InputError(f"the column '{name}' must be [rows] or [rows, elements]")
    # The list of a NumPy array of nanoseconds would hold bare numbers.
    is_numpy_time = type(values).__name__ == "ndarray" and values.dtype.kind in "mM"
    return list(values.tolist() if hasattr(values, "tolist") and not is_numpy_time else values)


def _cell(column: str, value: Any) -> str:
    if isinstance(value, float):
        return _MISSING if math.isnan(value) else repr(float(value))
    if isinstance(value, int):
        return str(int(value))
    if value is None or (not isinstance(value, str) and str(value) in ("NaT", "<NA>")):
        return _MISSING
    kind = type(value).__name__
    if isinstance(value, datetime.timedelta) or kind == "timedelta64":
        raise InputError(
            f"the column '{column}' holds durations; give numbers, in a unit you choose"
        )
    if isinstance(value, datetime.date):
        return value.isoformat()
    if hasattr(value, "item") and kind not in ("datetime64", "longdouble"):
        return _cell(column, value.item())
    return str(value)


def _node_names(cells: tuple[str, ...]) -> list[Any]:
    """Numbers if all are. The file has a quote before a name that a spreadsheet would run."""
    if all(re.fullmatch(r"0|-?[1-9]\d*", cell) for cell in set(cells)):
        return [int(cell) for cell in cells]
    return [re.sub(r"^'(?=[=+\-@\t\r])", "", cell) for cell in cells]


def _moment(cell: str) -> datetime.datetime:
    """In UTC if it has an offset, since one column cannot hold the offsets of two seasons."""
    moment = datetime.datetime.fromisoformat(cell)
    return moment if moment.tzinfo is None else moment.astimezone(datetime.timezone.utc)


def _result_column(name: str, cells: tuple[str, ...]) -> list[Any]:
    if name == "node":
        return _node_names(cells)
    if name == "episode":
        return [int(cell) for cell in cells]
    if name == "timestamp":
        return [_moment(cell) for cell in cells]
    return [float(cell) if cell else math.nan for cell in cells]


def read_prediction(file: Path) -> Any:
    """A DataFrame; without pandas, a dict of tensors, and of lists for the labels."""
    with open(file, newline="", encoding="utf-8") as stream:
        columns = {
            cells[0]: _result_column(cells[0], cells[1:])
            for cells in zip(*csv.reader(stream), strict=True)
        }
    if importlib.util.find_spec("pandas") is not None:
        return importlib.import_module("pandas").DataFrame(columns)
    labels = ("node", "episode", "timestamp")
    return {
        name: values if name in labels else torch.tensor(values, dtype=torch.float64)
        for name, values in columns.items()
    }
