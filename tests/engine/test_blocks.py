"""Blocks of eight play as blocks of one do, whatever happens to menus and seats."""

import numpy as np
import pytest
from example_samples import scaled_down

import hedgerow as hr

RAGGED = {
    "kind": "congestion",
    "size": 43,
    "costs": [[0.1 * link, 1 + link % 3] for link in range(11)],
    "types": [{"strategies": [[link] for link in range(count)]} for count in (1, 2, 5, 11)],
}
BIDDERS = {"kind": "single-item-auction", "rule": "first-price", "size": 13, "values": {"uniform": [0, 1]}}
SCENARIOS = {
    "ragged": {"game": RAGGED, "measure": ["swap", "lifetimes", "shifting"]},
    "ragged, expected": {"game": RAGGED, "feedback": "expected", "runs": 3},
    "twins copy": {"game": RAGGED, "population": {"turnover": 0.2, "newcomers_start": "copy"}},
    "neighbours copy": {"game": BIDDERS, "population": {"turnover": 0.2, "newcomers_start": "copy"}, "runs": 11},
    "drift": {"game": BIDDERS, "population": {"drift": 0.3}, "measure": "approximate"},
    "empty seats": "coalitions",
    "growing and closing routes": "city",
}


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.parametrize("learner", ["default", "hedge", "regret-matching-plus"])
def test_blocks_change_nothing_but_rounding(name, learner, monkeypatch):
    given = SCENARIOS[name]
    usual = {"rounds": 30, "warmup": 4, "population": {"turnover": 0.1}}
    scenario, players = scaled_down(given) if isinstance(given, str) else usual | given, {"players": learner}
    together = hr.run(scenario, players).data
    monkeypatch.setattr(hr.Learner.named(learner), "in_blocks", False)
    alone = hr.run(scenario, players).data
    for key in {"value", "regret", "replacements", "strategy", "player_regret"} & {*alone}:
        np.testing.assert_allclose(together[key], alone[key], rtol=1e-7, atol=1e-9, err_msg=key)
