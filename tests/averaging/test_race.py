from statistics import geometric_mean, median

import race

UNIFORM = {"values": {"low": 0.0, "high": 100.0}}
# The better baseline on each network, and its median periods in a floating-point study with known neighbours.
RIVALS = {"8 on a desk": ("push-sum", 7), "line of 10": ("flow-updating", 45), "5 × 5 grid": ("flow-updating", 17)}


def test_average_beats_honest_baselines_on_the_small_networks():
    ratios = []
    for name, (rival, expected_periods) in RIVALS.items():
        network = race.NETWORKS[name][0] | {"delivery": race.LOSSY, "channel": "ideal"}
        ours, theirs = (
            [race.run_lap(method, network, 100, seed, 500, UNIFORM) for seed in range(7)]
            for method in ("average", rival)
        )
        periods = median(lap.periods for lap in theirs)
        assert expected_periods / 1.5 <= periods <= 1.5 * expected_periods
        assert median(lap.periods for lap in ours) <= periods
        ratios.append(median(lap.airtime_s for lap in theirs) / median(lap.airtime_s for lap in ours))
    assert min(ratios) >= 1.5
    assert geometric_mean(ratios) >= 3
