"""Made-up data may differ between ranks, so real data must not pass for it."""

import pytest
import torch

from dplint_runtime._loader.noise import first_numbers, is_noise

MADE_UP = {
    "normal": lambda: torch.randn(64, 1),
    "images": lambda: torch.rand(20, 3, 32, 32).numpy(),
    "half precision": lambda: torch.randn(2000, 10).half(),
    "tokens": lambda: torch.randint(1, 50_000, (100, 16)),
    "bits": lambda: torch.randint(2, (100, 16)),
    "rows": lambda: [{"x": torch.randn(4), "y": 1} for _ in range(40)],
}
WITH_STRUCTURE = {
    "shuffled indices": lambda: torch.randperm(500),
    "a ramp": lambda: torch.linspace(0, 1, 500),
    "a standardised walk": lambda: torch.nn.functional.layer_norm(
        torch.randn(900).cumsum(0), [900]
    ),
    "embeddings": lambda: (torch.randn(200, 64) + torch.randn(64)) / 2**0.5,
    "common tokens": lambda: (torch.rand(100, 16) ** 3 * 1000).long(),
    "dark images": lambda: torch.rand(20, 3, 8, 8) ** 2,
    "too few to tell": lambda: torch.randn(4, 2),
}


@pytest.mark.parametrize("kind", [*MADE_UP, *WITH_STRUCTURE])
def test_only_independent_draws_are_noise(kind):
    for seed in range(10):
        torch.manual_seed(seed)
        assert is_noise(first_numbers({**MADE_UP, **WITH_STRUCTURE}[kind]())) == (kind in MADE_UP)


def test_text_and_ragged_rows_hold_no_numbers():
    assert first_numbers(["a.png", "b.png"]) is first_numbers([[1], [1, 2]]) is None
