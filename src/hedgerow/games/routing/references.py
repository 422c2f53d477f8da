"""How settings name links and pairs of zones."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from hedgerow.errors import InputError
from hedgerow.games.routing.formats.roads import Roads, label
from hedgerow.numerics.arrays import Flags, Floats
from hedgerow.settings import under

ARROW = "->"


def _reference(value: Any) -> str:
    return ARROW.join(map(label, value)) if isinstance(value, list | tuple) else label(value)


Reference = Annotated[str, BeforeValidator(_reference)]
"""A link's id, or the nodes or zones at its ends, as "10->15" or [10, 15]."""


class LinkFinder:
    """Looks up links by id or by their ends. Parallel links answer to their ends together."""

    def __init__(self, roads: Roads, present: Flags) -> None:
        self.roads, self.present = roads, present
        self.named: dict[str, list[int]] = {}

    def __call__(self, reference: str) -> list[int]:
        roads = self.roads
        if not self.named:
            for link in np.flatnonzero(self.present).tolist():
                ends = roads.nodes[roads.tail[link]] + ARROW + roads.nodes[roads.head[link]]
                for name in {roads.link_id(link), ends}:
                    self.named.setdefault(name, []).append(link)
        found = self.named.get(reference) or self.named.get(_reference(reference.split(ARROW)))
        if not found:
            example = f'"{roads.nodes[roads.tail[0]]}{ARROW}{roads.nodes[roads.head[0]]}"'
            raise InputError(
                f'there is no link "{reference}"; name one by its id, such as "{roads.link_id(0)}", '
                f"or by its nodes, such as {example}"
            )
        return found

    def spread(self, key: str, values: dict[str, float], default: Floats) -> Floats:
        result = default.copy()
        with under(key):
            for reference, value in values.items():
                result[self(reference)] = value
        return result


def pair_nodes(roads: Roads, pair: Any) -> tuple[int, int]:
    reference = _reference(pair)
    ends = [roads.zones.get(label(zone), -1) for zone in reference.split(ARROW)]
    if len(ends) != 2 or -1 in ends or ends[0] == ends[1]:
        example = ARROW.join(list(roads.zones)[:2])
        raise InputError(f'"{reference}" is not two different zones of the network; write a pair such as "{example}"')
    return ends[0], ends[1]
