"""Tells made-up data, as `randn`, `rand` and `randint` give it, from data that could be lost."""

from typing import Any

import torch

from dplint_runtime._adapters.base import is_from

_FEWEST_NUMBERS = 32
_MOST_NUMBERS = 2**14
_MOST_ROWS = 512
# True noise fails either test less than once in 100,000 times.
_KOLMOGOROV_LIMIT = 2.5
_CORRELATION_LIMIT = 4.8


def is_array(value: object) -> bool:
    return isinstance(value, torch.Tensor) or is_from(value, "numpy", "ndarray")


def first_numbers(table: Any) -> torch.Tensor | None:
    """The first rows of an array or a list, as a matrix. Of a row with parts, the widest one."""
    try:
        if is_array(table):
            rows = _flat(table[: _MOST_NUMBERS // _flat(table[:1]).shape[1]])
        else:
            rows = torch.cat([_widest_part(row) for row in table[:_MOST_ROWS]])
    except (KeyError, RuntimeError, TypeError, ValueError, ZeroDivisionError):  # not numbers
        return None
    return rows[: _MOST_NUMBERS // max(rows.shape[1], 1)]


def _widest_part(row: Any) -> torch.Tensor:
    parts = row.values() if isinstance(row, dict) else row if isinstance(row, tuple) else [row]
    return max((_flat(torch.as_tensor(part)[None]) for part in parts), key=torch.numel)


def _flat(rows: Any) -> torch.Tensor:
    tensor = rows.detach() if isinstance(rows, torch.Tensor) else torch.tensor(rows.copy())
    return tensor.reshape(len(rows), -1)[:, : _MOST_NUMBERS // 8].cpu()


def is_noise(rows: torch.Tensor) -> bool:
    """Whether the numbers of a matrix are independent, and standard normal or uniform."""
    numbers = rows.double()
    if numbers.numel() < _FEWEST_NUMBERS or not numbers.std() > 0:
        return False
    if rows.is_floating_point():
        distances = [_distance(torch.special.ndtr(numbers)), _distance(numbers)]
    elif rows.shape[1] > 1:  # one integer for each row is a label or an index
        distances = [_distance_of_integers(numbers)]
    else:
        return False
    fits = min(distances) * numbers.numel() ** 0.5 < _KOLMOGOROV_LIMIT
    flat = ((numbers - numbers.mean()) / numbers.std()).reshape(-1)
    return fits and all(_are_uncorrelated(flat, lag) for lag in (1, rows.shape[1]))


def _distance(shares: torch.Tensor) -> float:
    """Of their distribution from the uniform one between 0 and 1."""
    ordered = shares.reshape(-1).sort().values
    even = (torch.arange(len(ordered), device="cpu") + 0.5) / len(ordered)
    return float((ordered - even).abs().max())


def _distance_of_integers(numbers: torch.Tensor) -> float:
    values, counts = torch.unique(numbers, return_counts=True)
    even = (values - values[0] + 1) / (values[-1] - values[0] + 1)
    return float((counts.cumsum(0) / numbers.numel() - even).abs().max())


def _are_uncorrelated(standardised: torch.Tensor, lag: int) -> bool:
    products = standardised[lag:] * standardised[:-lag]
    return bool(products.sum().abs() <= _CORRELATION_LIMIT * len(products) ** 0.5)
