import dataclasses
import os
import subprocess
import sys

import pytest

import bftop


def test_proclog_and_snapshot(tmp_path):
    with bftop.ProcLog("Op/perf", tmp_path) as perf, bftop.ProcLog("Op/perf", root=tmp_path) as twin:
        perf.update({"acquire_time": 0.3, "reserve_time": -1, "process_time": 0.1})
        twin.update("free text")
        assert (
            tmp_path / f"{os.getpid()}/Op/perf"
        ).read_text() == "acquire_time : 0.3\nreserve_time : -1\nprocess_time : 0.1\n"
        first, second = bftop.snapshot(tmp_path).pipelines[0].blocks
    assert (first.name, first.reserve_s, first.busy, second.name, second.points["perf"]) == (
        "Op",
        None,
        0.25,
        "Op_2",
        "free text",
    )
    assert not list(tmp_path.iterdir())
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.busy = 0


@pytest.mark.parametrize("name", ["perf", "../x/perf", "/etc/perf", "a//b"])
def test_proclog_stays_in_its_folder(tmp_path, name):
    with pytest.raises(ValueError, match="block/point"):
        bftop.ProcLog(name, tmp_path)


def test_bifrosts_own_reader_reads_proclog():
    python = os.environ.get("BIFROST_PYTHON") or pytest.skip("BIFROST_PYTHON does not name a Python with Bifrost")
    with bftop.ProcLog("Op/perf", "/dev/shm/bifrost") as log:
        log.update({"process_time": 0.25, "n": 3, "word": "x"})
        text = subprocess.check_output(
            [python, "-c", f"from bifrost.proclog import *; print(load_by_pid({os.getpid()}))"], text=True
        )
    assert text.strip() == str({"Op": {"perf": {"process_time": 0.25, "n": 3, "word": "x"}}})


def test_the_public_surface_is_small_and_light():
    assert bftop.__all__ == ["ProcLog", "snapshot"]
    check = (
        "import sys, bftop; bftop.snapshot('/nonexistent'); print({'textual', 'rich', 'bifrost'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
