import os

import fuzz
import pytest
import soak


@pytest.mark.parametrize("name", fuzz.TARGETS)
def test_the_fuzz_targets_hold_on_their_seeds(name):
    target, seeds = fuzz.TARGETS[name]
    for seed in seeds[:4]:
        # One of these has a sum that gets it played as well; the targets hold the assertions.
        for padding in (b"", b" ", b"  "):
            target(seed + padding)


def test_a_short_soak_leaks_no_descriptors(tmp_path):
    before = len(os.listdir("/proc/self/fd"))
    readings = list(soak.soak(tmp_path, 1500, 3))
    assert max(reading.descriptors for reading in readings) - min(reading.descriptors for reading in readings) <= 2
    assert readings[-1].incidents > readings[0].incidents > 0
    assert len(os.listdir("/proc/self/fd")) <= before
