"""The bundled examples, cut down to a few rounds."""

from hedgerow.core.loading import load_scenario, read_source

ROUNDS = 24


def scaled_down(name):
    keys = read_source(name)[0]
    shrink = ROUNDS / keys.get("rounds", 1000)
    events = [event | {"round": max(1, int(event["round"] * shrink))} for event in keys.get("events", [])]
    changes = {"rounds": ROUNDS, "warmup": 7, "runs": 1, "bins": 4, "events": events}
    return load_scenario(name, changes.items())
