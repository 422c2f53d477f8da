"""Absurd sizes and nesting are refused before they cost memory."""

import tracemalloc

import pytest
from routing.road_samples import NET, TRIPS

import hedgerow as hr
from hedgerow.core.loading import load_scenario, parse_assignment

HEAD = 'NFG 1 R "" { "a" "b" } '
CASES = {
    "strategies.nfg": (HEAD + "{ 1000000000 1000000000 } 1 2", "too large"),
    "within-the-limit.nfg": (HEAD + "{ 100000000 1 } 1 2", "expected 200,000,000 payoffs; got 2"),
    "braces.nfg": (HEAD + "{" * 100_000, "double quotes"),
    "nodes_net.tntp": (NET.replace("NODES> 4", "NODES> 1000000000"), "at most 50,000,000"),
    "links_net.tntp": (NET.replace("LINKS> 4", "LINKS> 49000000"), "holds 4 links"),
    "lists.toml": ("a = " + "[" * 100_000 + "]" * 100_000, "50 levels deep"),
    "fewer-lists.toml": ("a = " + "[" * 60 + "]" * 60, "50 levels deep"),
    "dotted.toml": ("a." * 100_000 + "a = 1", "50 levels deep"),
    "tables.toml": ("[sweep" + '. "a b"' * 400 + "]", "50 levels deep"),
    "digits.toml": ("rounds = " + "9" * 5000, "not valid TOML"),
}


@pytest.mark.parametrize("name", CASES)
def test_refusal_costs_no_memory(name, tmp_path):
    text, message = CASES[name]
    (tmp_path / name).write_text(text)
    (tmp_path / "trips.tntp").write_text(TRIPS)
    tracemalloc.start()
    try:
        with pytest.raises(hr.InputError, match=message):
            hr.load_game(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("name", "limit"), [("a.nfg", 10**9), ("a_net.tntp", 10**9), ("a.toml", 10**8)])
def test_an_oversized_file_is_not_read(name, limit, tmp_path):
    (tmp_path / "trips.tntp").write_text(TRIPS)
    with (tmp_path / name).open("wb") as file:
        file.truncate(limit + 1)
    with pytest.raises(hr.InputError, match=f"{limit:,} bytes at most"):
        hr.load_game(tmp_path / name)


def test_a_name_that_the_system_refuses_is_an_input_error():
    with pytest.raises(hr.InputError):
        hr.load_game("a" * 5000)


def test_deep_assignments_are_refused():
    with pytest.raises(hr.InputError, match="50 levels deep"):
        parse_assignment("a=" + "[" * 5000)
    with pytest.raises(hr.InputError, match="50 parts at most"):
        load_scenario("pigou", [("a." * 5000 + "a", 1)])
