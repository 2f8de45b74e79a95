"""A short soak. bench/soak.py runs the long one."""

from harness.soak import Soak


def test_every_feature_at_once_survives_kills_reloads_and_crashes(make_server):
    outcome = Soak(make_server(), seed=1).run(rounds=2, seconds=4)
    assert min(outcome.transactions["steady"], outcome.transactions["queued"]) > 0
    assert len(outcome.upsets) == 6
