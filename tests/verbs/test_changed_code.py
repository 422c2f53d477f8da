"""A run or a sweep uses a user's code and data as they are now, wherever its cells run."""

import functools
import importlib
import sys
import threading

import numba
import numpy as np
import pytest

import hedgerow as hr
from hedgerow.numerics.current import current
from hedgerow.sweeps.running import FailedCells
from hedgerow.users_files import forget_files

THIS = sys.modules[__name__]
TOLL = 0.0
PRICES = np.zeros(2)


@hr.kernel
def fee():
    return PRICES[0]


@numba.njit
def jitted_toll():
    return TOLL


@functools.cache
def cached_toll():
    return TOLL


class Crowd(hr.CrowdGame):
    size: int = 40
    actions: int = 2

    @hr.kernel
    def payoff(self, player, action, others):
        return 10 - TOLL - fee() - jitted_toll()


class Pair(hr.SimpleGame):
    size: int = 2
    actions: int = 2
    bonus: float = 0.0

    def payoff(self, player, actions):
        return 10 + self.bonus - TOLL - jitted_toll() - cached_toll()


def value(game, players=None):
    return hr.simulate(game, players, rounds=4).summary()["value"]


def values(scenario, cells=2, **options):
    return hr.sweep(scenario, {"seed": range(cells)}, **options).data["value"].values.tolist()


def test_a_compiled_game_sees_changed_globals_arrays_and_helpers(monkeypatch):
    game = Crowd()
    assert value(game) == 400
    assert current(Crowd.payoff) is current(Crowd.payoff)
    monkeypatch.setattr(THIS, "TOLL", 1.0)
    monkeypatch.setattr(THIS, "PRICES", np.array([3.0, 0.0]))
    assert value(game) == 40 * (10 - 1 - 3 - 1)
    monkeypatch.setattr(THIS, "fee", hr.kernel(lambda: 0.5))
    assert value(game) == 40 * (10 - 1 - 0.5 - 1)


@pytest.mark.parametrize("decorator", [numba.extending.register_jitable, numba.vectorize])
def test_a_helper_that_cannot_be_compiled_again_is_refused_once_it_is_outdated(decorator, monkeypatch):
    helper = decorator(lambda amount: amount + TOLL)
    outer = hr.kernel(lambda: helper(1.0))
    assert numba.njit(current(outer))() == 1
    monkeypatch.setattr(THIS, "TOLL", 1.0)
    with pytest.raises(hr.InputError, match="define it again"):
        current(outer)


def test_a_compiled_learner_sees_a_change_behind_a_helper_in_a_submodule(lab):
    (lab / "lab" / "rules.py").write_text(
        "import hedgerow as hr\nimport lab.params\n@hr.kernel\ndef lean():\n    return lab.params.TOLL\n"
    )
    (lab / "leaning.py").write_text(
        """
import hedgerow as hr
import lab.rules
class Leaning(hr.Learner):
    @hr.kernel
    def offer(self, me):
        me.strategy[0], me.strategy[1] = lab.rules.lean(), 1 - lab.rules.lean()
    @hr.kernel
    def learn(self, me):
        pass
"""
    )
    learner = importlib.import_module("leaning").Leaning()
    for lean in (0.25, 0.5):
        sys.modules["lab.params"].TOLL = lean
        result = hr.simulate({"kind": "matrix", "payoffs": np.zeros((2, 2, 2))}, learner, rounds=3)
        assert result.data["strategy"].values[-1, 0].tolist() == [lean, 1 - lean]


def test_a_reused_game_forgets_its_table(monkeypatch):
    game = Pair()
    assert value(game) == 20
    table = game.matrix
    assert value(game) == 20 and game.matrix is table
    monkeypatch.setattr(THIS, "TOLL", 1.0)
    assert game.table().payoffs.max() == 7
    assert value(game) == 14
    monkeypatch.setattr(THIS, "TOLL", 2.0)
    assert values({"game": game, "rounds": 3}, jobs=1) == [8, 8]
    assert value(game.model_copy(update={"bonus": 1.0})) == 10


def test_reused_built_in_games_see_a_changed_function_or_array(monkeypatch):
    keys = {"kind": "bertrand", "size": 2, "steps": 4, "highest_price": 1}
    market = hr.load_game(keys | {"demand": lambda price: (1 + TOLL) * (1 - price)})
    before = hr.simulate(market, rounds=3).summary()["optimum"]
    monkeypatch.setattr(THIS, "TOLL", 1.0)
    assert hr.simulate(market, rounds=3).summary()["optimum"] == pytest.approx(2 * before)
    game = hr.load_game({"kind": "matrix", "payoffs": np.ones((2, 2, 2))})
    assert value(game) == 2
    game.payoffs[:] = 3
    assert value(game) == 6


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A user's package without an __init__.py."""
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "params.py").write_text("TOLL = 0.0")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    forget_files()
    for name in ("lab", "lab.params", "lab.rules", "leaning", "mine"):
        sys.modules.pop(name, None)


def write_game(folder, top, toll):
    (folder / "mine.py").write_text(
        f"""
import os
import hedgerow as hr
import numpy as np
{top}
class Game(hr.SimpleGame):
    size: int = 2
    actions: int = 2
    def payoff(self, player, actions):
        return 10 - {toll}
"""
    )
    return {"rounds": 3, "game": {"kind": f"{folder / 'mine.py'}:Game"}}


@pytest.mark.parametrize(
    ("top", "toll"),
    [
        ("import lab.params", "lab.params.TOLL"),
        ("from lab.params import TOLL", "TOLL"),
        ("from lab import params", "getattr(params, 'TO' + 'll'.upper())"),
        ("TOLL = np.loadtxt('toll.dat')", "TOLL"),
        ("NAME = 'toll'", "np.loadtxt(f'{NAME}.dat')"),
        ("", "float(os.environ['TOLL_IN_A_TEST'])"),
    ],
)
def test_stored_cells_are_not_used_once_their_inputs_change(top, toll, lab, monkeypatch):
    scenario = write_game(lab, top, toll)
    for level, reused in [(0, 0), (4, 0), (4, 2)]:
        (lab / "lab" / "params.py").write_text(f"TOLL = {level}.0")
        (lab / "toll.dat").write_text(str(level))
        monkeypatch.setenv("TOLL_IN_A_TEST", str(level))
        sweep = hr.sweep(scenario, {"seed": [0, 1]}, out=lab / "out", jobs=1)
        assert (sweep.data["value"].values.tolist(), sweep.reused) == ([20 - 2 * level] * 2, reused)


def test_an_import_inside_a_function_is_followed(lab):
    scenario = write_game(lab, "def toll():\n    from lab.params import TOLL\n    return TOLL", "toll()")
    assert values(scenario, out=lab / "out", jobs=1) == [20, 20]
    sys.modules["lab.params"].TOLL = 4.0
    # Workers would import the file, so this process takes the cells.
    assert values(scenario, out=lab / "out", jobs=2) == [12, 12]


def test_workers_get_a_module_as_it_is_here_and_not_as_its_file_says(lab, capsys):
    write_game(lab, "import lab.params", "lab.params.TOLL")
    game = importlib.import_module("mine").Game()
    sys.modules["lab.params"].TOLL = 4.0
    assert values({"rounds": 3, "game": game}, jobs=2, progress=True) == [12, 12]
    assert "Workers cannot" not in capsys.readouterr().err


def counting(held=None):
    """Each newcomer has a higher value than the last."""
    seen = []

    def newcomer(arrival):
        seen.append(held)
        return len(seen) / 100

    game = {"kind": "single-item-auction", "rule": "second-price", "values": [0.5, 0.9]}
    return {"rounds": 10, "game": game, "population": {"turnover": 0.5, "newcomers": newcomer}}


@pytest.mark.filterwarnings("ignore:this run goes on without checkpoints")
def test_code_that_keeps_state_starts_each_cell_afresh():
    alone = [hr.run(counting(), {"seed": seed}).summary()["value"] for seed in range(3)]
    assert values(counting(), 3, jobs=1) == alone == values(counting(), 3, jobs=2)
    with pytest.warns(FailedCells, match="would depend on those before it"):
        assert np.isnan(values(counting(threading.Lock()), 3, jobs=1)[1:]).all()
