"""An optimum that is solved on a sample of rounds."""

import numpy as np

import hedgerow as hr

# Each type has one strategy, so play is the optimum. Dear types slowly replace cheap ones.
FORCED = {
    "kind": "congestion",
    "size": 200,
    "costs": [[10 + 4 * resource] for resource in range(6)],
    "types": [{"strategies": [[resource]], "share": int(resource == 0)} for resource in range(6)],
}


def test_it_is_unbiased_and_its_error_is_in_the_standard_error():
    scenario = {"rounds": 100, "runs": 48, "turnover": 0.06, "newcomers": [5]}
    found = [hr.simulate(FORCED, seed=seed, **scenario).summary() for seed in range(12)]
    misses = np.array([(each["ratio"] - 1) / each["standard_error"]["ratio"] for each in found])
    assert all(each["optimum_sampled_rounds"] == 4 for each in found)
    assert abs(misses.mean()) < 0.9
    assert 0.5 < misses.std() < 1.6
