import itertools
import json

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import hedgerow as hr
from hedgerow.cli import main
from hedgerow.dynamics import replicator, sink_components
from hedgerow.equilibria.payoffs import contract
from hedgerow.games import CyclicMatchingPennies, Polymatrix

START = [0.2, 0.5, 0.7]
SIX_CYCLE = ["HHT", "HTT", "HTH", "TTH", "THH", "THT"]
PENNIES = np.array([[[1, -1], [-1, 1]], [[-1, 1], [1, -1]]])


def rock_paper_scissors(win):
    return np.array([[0, -1, win], [win, 0, -1], [-1, win, 0]])


@pytest.mark.parametrize(("reward", "welfare"), [(2, 2.997565104), (8, 8.980375916), (100, 100.4640501)])
def test_the_ring_cycles_and_beats_nash(reward, welfare):
    path = replicator(CyclicMatchingPennies(reward=reward), START, 1000)
    assert path.mean_welfare == pytest.approx(welfare, rel=1e-8)
    assert path.verdict.kind == "cycle"
    assert ["".join(profile) for profile in path.verdict.itinerary] == SIX_CYCLE
    assert path.verdict.period is None


def test_laps_lengthen_and_play_keeps_switching():
    path = replicator(CyclicMatchingPennies(), START, times=np.geomspace(1e6, 1e9, 400))
    likeliest = map("".join, np.array(["H", "T"])[np.argmax(path.strategies, axis=2).T[1:]])
    visited = [SIX_CYCLE.index(profile) for profile, _ in itertools.groupby(likeliest)]
    assert len(visited) > 10
    assert set(np.diff(visited) % 6) == {1}
    assert path.verdict.lap_growth == pytest.approx(32.344, rel=1e-3)


def test_the_symmetric_line_is_avoided_by_default_and_flagged_when_chosen():
    assert replicator(CyclicMatchingPennies()).verdict.kind == "cycle"
    verdict = replicator(CyclicMatchingPennies(), [0.5] * 3).verdict
    assert (verdict.kind, verdict.unstable) == ("rest point", True)
    assert np.array(verdict.point)[:, 0] == pytest.approx(1 / 3, abs=1e-6)


@pytest.mark.parametrize("shape", [(3,), (2, 5), (3, 2, 6)])
def test_against_the_equation_in_shares(shape):
    random = np.random.default_rng(1)
    payoffs, start = random.normal(size=(len(shape), *shape)), [random.dirichlet(np.ones(count)) for count in shape]

    def rates(time, state):
        shares, growth, means = np.split(state[: sum(shape)], np.cumsum(shape)[:-1]), [], []
        for me, own in enumerate(payoffs):
            others = [part for other, x in enumerate(shares) if other != me for part in (x, [other])]
            paid = np.einsum(own, range(len(shape)), *others, [me])
            means.append(paid @ shares[me])
            growth.append(shares[me] * (paid - means[-1]))
        return np.concatenate([*growth, *shares, means])

    first = np.concatenate([*start, np.zeros(sum(shape) + len(shape))])
    end = solve_ivp(rates, (0, 5), first, "DOP853", rtol=1e-11, atol=1e-11).y[:, -1]
    path = replicator(payoffs, start, 5)
    ours = [*(shares[-1] for shares in path.strategies), *path.average_strategies, path.mean_payoffs]
    assert np.concatenate(ours) == pytest.approx(end / np.where(np.arange(len(end)) < sum(shape), 1, 5), abs=1e-6)


def test_polymatrix_follows_its_table():
    random = np.random.default_rng(2)
    edges = [([0, 1], (2, 2, 5)), ([1, 2], (2, 5, 3)), ([2, 0], (3, 2))]
    game = Polymatrix(edges=[{"between": pair, "payoffs": random.random(shape)} for pair, shape in edges])
    assert replicator(game, time=20).logs == pytest.approx(replicator(game.table().payoffs, time=20).logs, abs=1e-6)


def test_many_starts_agree_with_each_alone():
    paths = replicator(rock_paper_scissors(0.8), starts=300, time=30)
    for start in (0, 150, 299):
        alone = replicator(rock_paper_scissors(0.8), paths.strategies[0][start, 0], 30)
        assert paths[start].strategies[0] == pytest.approx(alone.strategies[0], abs=1e-6)
        assert paths.mean_welfare[start] == pytest.approx(alone.mean_welfare, abs=1e-6)


@pytest.mark.parametrize("shape", [(13, 13), (2, 7, 10), (3, 2, 3, 5)])
def test_a_crowd_of_starts_agrees_with_each_alone(shape):
    """So many go to another integrator, and with one or two populations to another matrix product."""
    random = np.random.default_rng(3)
    payoffs, counts = 3 * random.normal(size=shape), shape[1:]
    starts = [[random.dirichlet(np.ones(count)) for count in counts] for _ in range(700)]
    starts[1][0] = np.append(0, np.full(counts[0] - 1, 1 / (counts[0] - 1)))
    paths = replicator(payoffs, starts=starts, times=[0.01, 1, 1.001, 4])
    for start in (0, 1, 699):
        alone = replicator(payoffs, starts[start], times=paths.times, tolerance=1e-12)
        assert paths[start].logs == pytest.approx(alone.logs, abs=1e-7)
        assert paths[start].means == pytest.approx(alone.means, abs=1e-8)
        assert np.hstack(paths[start].strategies) == pytest.approx(np.exp(alone.logs), abs=1e-7)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e20, 0), (1, -10)])
def test_verdicts_do_not_depend_on_units(scale, shift):
    def verdict(win):
        return replicator(rock_paper_scissors(win) * scale + shift, [0.5, 0.3, 0.2], 1 / scale).verdict

    spiral_in, closed, spiral_out = verdict(2), verdict(1), verdict(0.5)
    assert (spiral_in.kind, spiral_in.unstable) == ("rest point", False)
    assert (closed.kind, closed.lap_growth, len(closed.itinerary)) == ("cycle", 1, 3)
    assert spiral_out.kind == "cycle"
    assert 7 < spiral_out.lap_growth < 8.01


def test_a_small_closed_orbit_has_the_period_of_the_linear_system():
    assert replicator(PENNIES, [0.501, 0.5]).verdict.period == pytest.approx(2 * np.pi, rel=1e-4)


def test_two_cycles_out_of_step_are_undecided(monkeypatch):
    monkeypatch.setattr("hedgerow.dynamics.verdicts._MOST_STEPS", 3000)
    edges = [{"between": [0, 1], "payoffs": PENNIES}, {"between": [2, 3], "payoffs": PENNIES * 2**0.5}]
    assert replicator(Polymatrix(edges=edges)).verdict.kind == "undecided"


def test_an_absent_action_stays_absent():
    path = replicator(rock_paper_scissors(1), [0.5, 0.5, 0])
    assert not path.strategies[0][:, 2].any()
    assert (path.verdict.kind, path.verdict.unstable) == ("rest point", True)
    assert path.verdict.point[0] == pytest.approx([0, 1, 0], abs=1e-6)


def test_one_population_finds_the_mixture_that_two_leave():
    hawk_dove = np.array([[-1, 2], [0, 1]])
    game = np.array([hawk_dove, hawk_dove.T])
    assert replicator(game, 0.9, one_population=True).verdict.point[0] == pytest.approx([0.5, 0.5], abs=1e-6)
    assert np.array(replicator(game, [0.9, 0.8]).verdict.point) == pytest.approx(np.eye(2), abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": [0.2, 1.5, 0.7]}, "population 2: is outside the simplex"),
        ({"start": [[0.5, 0.6]] * 3}, "outside the simplex"),
        ({"start": [0.2, np.nan, 0.7]}, "outside the simplex"),
        ({"start": [0.2, 0.5]}, "a list of shares for each population"),
        ({"start": "uniform"}, "a list of shares"),
        ({"starts": [START, [2, 0, 0]]}, r"starts\[1\]"),
        ({"starts": 10**8}, "would be kept"),
        ({"time": -1}, "time"),
        ({"one_population": True}, "transposed"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(hr.InputError, match=message):
        replicator(CyclicMatchingPennies(), **settings)


def test_a_hopeless_time_is_an_error():
    with pytest.raises(hr.SolverError, match="shorter time"):
        replicator(rock_paper_scissors(1) * 1e20)


@pytest.mark.parametrize("seed", range(8))
def test_sinks_match_the_closure_of_all_improving_moves(seed):
    payoffs = np.random.default_rng(seed).integers(0, 6, (3, 3, 2, 4))
    profiles = list(np.ndindex(3, 2, 4))
    reach = np.eye(len(profiles), dtype=bool)
    for (a, old), (b, new) in itertools.permutations(enumerate(profiles), 2):
        movers = np.flatnonzero(np.subtract(old, new))
        reach[a, b] = len(movers) == 1 and payoffs[movers[0], *new] >= payoffs[movers[0], *old]
    reach = np.linalg.matrix_power(reach, len(profiles))
    sinks = {tuple(np.flatnonzero(row)) for at, row in enumerate(reach) if reach[row, at].all()}
    assert {tuple(profiles.index(tuple(row)) for row in sink) for sink in sink_components(payoffs)} == sinks


def test_the_rings_only_sink_is_the_six_cycle():
    (sink,) = sink_components(CyclicMatchingPennies())
    assert {"".join("HT"[action] for action in profile) for profile in sink} == set(SIX_CYCLE)


@pytest.mark.parametrize("game", [PENNIES, rock_paper_scissors(2), CyclicMatchingPennies()])
def test_portraits_draw_the_orbit(game, tmp_path):
    path = replicator(game)
    lines = path.portrait(tmp_path / "portrait.png").axes[0].lines
    assert (tmp_path / "portrait.png").read_bytes().startswith(b"\x89PNG")
    assert max(len(line.get_xdata()) for line in lines) > 1000


def test_a_portrait_needs_few_actions():
    with pytest.raises(hr.InputError, match="one with three"):
        replicator(np.eye(4)).portrait()


def test_command(capsys, tmp_path):
    page = tmp_path / "ring.html"
    main(["dynamics", "pennies-ring", "--start", "0.2,0.5,0.7", "--time", "1000", "--json", "--report", str(page)])
    assert json.loads(capsys.readouterr().out)["mean_welfare"] == pytest.approx(8.98038, abs=1e-5)
    assert " → ".join(SIX_CYCLE) in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("values", [[1.0], [1.0, 1.0]])
def test_an_auctions_welfare_includes_its_revenue(values):
    auction = {"kind": "single-item-auction", "rule": "first-price", "values": values, "bids": [0.25, 0.5]}
    paths = hr.dynamics.replicator(auction, starts=3, time=20)
    bare = hr.dynamics.replicator(auction, starts=3, time=20, averages=False)
    assert paths.logs == pytest.approx(bare.logs, abs=1e-6)
    table = hr.load_game(auction).table()
    fine = hr.dynamics.replicator(auction, starts=3, time=20, points=4001)[0]
    sold = [contract(table.welfare(), profile) for profile in zip(*fine.strategies, strict=True)]
    assert paths[0].mean_welfare == pytest.approx(np.trapezoid(sold) / 4000, abs=1e-5)
    assert paths[0].mean_payoffs.sum() < paths[0].mean_welfare - 0.2
    if len(values) == 2:
        assert hr.dynamics.replicator(auction, one_population=True).summary()["mean_welfare"] is None
