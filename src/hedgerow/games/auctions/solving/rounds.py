"""All the auctions that a market's rounds can hold or, where it draws numbers, an evenly spread sample of them."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow.games.auctions.queries import Meetings
from hedgerow.games.auctions.values import Draw
from hedgerow.numerics.arrays import Floats, Ints
from hedgerow.settings import SettingError

_ROWS, _FEWEST_DRAWS, _MOST_ROWS = 2**16, 2**5, 2**21
_MOST_BIDDERS_DRAWN = 200


class Rounds(NamedTuple):
    weights: Floats
    reserves: Floats
    starts: Ints
    """These three go by auction, and the next five by bid."""
    auctions: Ints
    seats: Ints
    values: Floats
    scores: Floats
    qualities: Floats
    sampled: int
    """How many auctions were drawn; 0 if these are all."""


def _numbers(given: Any, seats: Ints, ranks: Floats, size: int) -> Floats:
    """By row, from a setting that may be absent, listed or drawn."""
    if isinstance(given, Draw):
        return given.at_ranks(ranks)
    if not isinstance(given, tuple):
        return np.full(size, 1.0 if given is None else given)[seats]
    numbers, order = np.empty(len(seats)), np.argsort(seats)
    for draw, rows in zip(given, np.split(order, np.searchsorted(seats[order], np.arange(1, size))), strict=True):
        numbers[rows] = draw.at_ranks(ranks[rows])
    return numbers


def _varies(game: Any) -> bool:
    draws = {"values": game.draws} | {key: [game.optional(key)] for key in ("scores", "qualities")}
    for key, entries in draws.items():
        if any(isinstance(draw, Draw) and not draw.redraw and len(draw.source.points) > 1 for draw in entries):
            raise SettingError(key, "each run draws its own market from these; list them, or set redraw = true")
    return game.participation is not None or any(isinstance(one, Draw) for each in draws.values() for one in each)


def _ranks(meetings: Meetings, copies: int) -> Floats:
    """By copy, row and use: points of Sobol's sequence, shifted at random for each query."""
    from scipy.stats import qmc

    places = np.arange(len(meetings.seats)) - meetings.starts[meetings.queries]
    if places.max() >= _MOST_BIDDERS_DRAWN or copies * len(places) > _MOST_ROWS:
        raise SettingError("queries", "this market has too many bidders to sample; list its queries and their values")
    random = np.random.default_rng(0)
    points = qmc.Sobol(4 * (places.max() + 1), seed=random).random(copies).reshape(copies, 4, -1).swapaxes(1, 2)
    return (points[:, places] + random.random((len(places), 4)) * (len(meetings.weights) > 1)) % 1


def rounds_of(game: Any) -> Rounds:
    size, meetings, varies = game.seats, game.meetings, _varies(game)
    if game.queries is None:
        meetings = meetings._replace(
            weights=np.ones(1), reserves=np.zeros(1), starts=np.array([0, size]), seats=np.arange(size)
        )
    rows, queries = len(meetings.seats), len(meetings.weights)
    copies = max(1 << (_ROWS // rows).bit_length(), _FEWEST_DRAWS) if varies else 1
    ranks = (_ranks(meetings, copies) if varies else np.zeros((rows, 4))).reshape(-1, 4).T
    seats, auctions = (
        np.tile(meetings.seats, copies),
        np.add.outer(queries * np.arange(copies), meetings.queries).ravel(),
    )

    def numbers(key: str, use: int = 0) -> Floats:
        return _numbers(game.optional(key), seats, ranks[use], size)

    values = np.tile(meetings.values, copies) if game.values is None else numbers("values")
    scores = numbers("scores", 1) * numbers("score_factors")
    scores *= np.tile(meetings.scores, copies) if len(meetings.scores) else 1.0
    qualities = scores if game.optional("qualities") is None else numbers("qualities", 2) * numbers("quality_factors")
    kept = (values > 0) & (ranks[3] < numbers("participation"))
    if not kept.any():
        raise SettingError("values", "no bidder has a value above 0")
    held, starts, auctions = np.unique(auctions[kept], return_index=True, return_inverse=True)
    reserves = np.fmax(meetings.reserves, game.least_scores[0])[held % queries]
    weights, starts = meetings.weights[held % queries] / copies, np.append(starts, kept.sum())
    by_bid = auctions, seats[kept], values[kept], scores[kept], game.rates[0] * qualities[kept]
    return Rounds(weights, reserves, starts, *by_bid, copies * queries * varies)
