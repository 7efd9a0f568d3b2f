import os
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import background, run, strict_json, wait_for
from trees import PERF, findings_over, sample_of, update_of, write_tree

from bftop.bifrost.collect import gpu, placement, topology, tree
from bftop.bifrost.collect.collector import Collector
from bftop.bifrost.labels import label_all
from bftop.bifrost.report import snapshot_of
from bftop.bifrost.sample import changed_paths, parse_point
from bftop.outputs.structured import to_json


@pytest.fixture
def collector(tmp_path):
    collector = Collector(str(tmp_path))
    yield collector
    collector.close()


def files_of(collector):
    return {path: text for pipeline in collector.sample().pipelines for path, (_, text) in pipeline.files.items()}


def once(root, *flags):
    return strict_json(run("--root", root, "--once", "--json", "-d", "0.2", *flags).out)


def test_the_whole_tree_is_read(tmp_path):
    long = "x" * 100_000
    files = {"P/Scope/Copy/perf": PERF, "P/Scope/Copy/bind": "ncore : 2\ncore0 : 3\ncore1 : -1\nngpu : 1\ngpu0 : 1"}
    write_tree(
        tmp_path, files | {"P/Scope/Copy/odd": f"at : 08:00:00\nlong : {long}\n", "P/Other/Copy/note": "free text"}
    )
    (pipeline,) = once(tmp_path)["pipelines"]
    other, block = pipeline["blocks"]
    assert (block["name"], block["cores"], block["gpus"]) == ("P/Scope/Copy", [3], [1])
    assert [block[key] for key in ("acquire_s", "reserve_s", "process_s", "busy")] == pytest.approx(
        [0.06, 0.01, 0.03, 0.3]
    )
    assert block["points"]["odd"] == {"at": "08:00:00", "long": long}
    assert (other["points"], other["process_s"], other["busy"]) == ({"note": "free text"}, None, None)
    assert pipeline["threads"] >= 1 and pipeline["rss_bytes"] > 0 and "py" in pipeline["command"]


def test_only_regular_files_are_read(tmp_path, collector):
    (tmp_path / "secret").write_text("key : hidden")
    home = write_tree(tmp_path, {"B/perf": PERF})
    (home / "B/link").symlink_to(tmp_path / "secret")
    (home / "loop").symlink_to(home)
    (tmp_path / "1").symlink_to(home)
    (tmp_path / "2").write_text("a stray file")
    os.mkfifo(home / "B/fifo")
    assert files_of(collector) == {"B/perf": PERF}
    (home / "B/perf").unlink()
    (home / "B/perf").symlink_to(tmp_path / "secret")
    assert files_of(collector) == {}


def test_a_folder_swapped_for_a_link_is_not_followed(tmp_path, collector):
    home = write_tree(tmp_path, {"B/perf": PERF, "B/bind": "core0 : 1\n"})
    outside = write_tree(tmp_path / "elsewhere", {"perf": "key : hidden", "bind": "key : hidden"})
    files_of(collector)
    (home / "B").rename(tmp_path / "moved")
    (home / "B").symlink_to(outside)
    assert all("hidden" not in str(files_of(collector)) for _ in range(3))


def test_size_count_and_depth_are_capped(tmp_path, collector, monkeypatch):
    home = write_tree(tmp_path, {"B/huge": "x" * (3 << 20), "/".join("d" * 100) + "/perf": PERF})
    (pipeline,) = collector.sample().pipelines
    assert [len(text) for _, text in pipeline.files.values()] == [tree.MAX_POINT_BYTES] and "deep" in pipeline.problem
    monkeypatch.setattr(tree, "MAX_ENTRIES", 100)
    write_tree(tmp_path, {f"C/point{number}": "a : 1" for number in range(200)})
    reader = tree.ProclogTree(str(home))
    assert len(reader.poll(1)) < 100 and "only the first" in reader.problem


@pytest.mark.parametrize("torn", ["", PERF[:25]])
def test_an_empty_or_cut_read_is_no_news(tmp_path, collector, torn):
    home = write_tree(tmp_path, {"B/perf": PERF})
    samples = [collector.sample()]
    (home / "B/perf").write_text(torn)
    samples += [collector.sample() for _ in range(3)]
    _, host = findings_over(update_of(index, *sample.pipelines) for index, sample in enumerate(samples))
    assert host.pipelines[os.getpid()].blocks["B"].process == 0.03


@pytest.mark.parametrize("point", ["perf", "stats"])
def test_a_point_caught_between_emptying_and_writing_is_waited_for(tmp_path, collector, monkeypatch, point):
    path = write_tree(tmp_path, {f"B/{point}": "n : 1\n"}) / "B" / point
    os.utime(path, (time.time() - 5,) * 2)
    (before,) = collector.sample().pipelines
    path.write_text("")
    monkeypatch.setattr(time, "sleep", lambda _: path.write_text("n : 2\n"))
    (after,) = collector.sample().pipelines
    assert after.files == {f"B/{point}": (path.stat().st_mtime_ns // 1_000_000, "n : 2\n")}
    assert changed_paths(before.files, after.files) == [f"B/{point}"]


@pytest.mark.parametrize(("emptied_ago", "waits"), [(0, True), (60, False), (-60, False)])
def test_the_wait_for_empty_points_is_short_and_shared(tmp_path, collector, monkeypatch, emptied_ago, waits):
    paths = [write_tree(tmp_path, {"B/perf": PERF}, pid) / "B/perf" for pid in (os.getpid(), os.getppid())]
    collector.sample()
    for path in paths:
        path.write_text("")
        os.utime(path, (time.time() - emptied_ago,) * 2)
    naps = []
    monkeypatch.setattr(time, "sleep", naps.append)
    assert [pipeline.files["B/perf"][1] for pipeline in collector.sample().pipelines] == [PERF, PERF]
    assert sum(naps) == pytest.approx(0.25 * waits)


def test_changes_to_quiet_files_and_new_blocks_are_seen(tmp_path, collector):
    write_tree(tmp_path, {"B/bind": "core0 : 1\n"})
    files_of(collector)
    write_tree(tmp_path, {"B/bind": "core0 : 2\n", "C/perf": PERF})
    assert files_of(collector) == {"B/bind": "core0 : 2\n", "C/perf": PERF}


@pytest.mark.parametrize("value", ["nan", "inf", "slow", "", "-5", "1e999"])
def test_a_word_for_a_number_is_unknown(value):
    _, host = findings_over([update_of(0, sample_of({"B/perf": (0, PERF.replace("0.03", value))}))])
    block = snapshot_of(host).pipelines[0].blocks[0]
    assert (block.process_s, block.busy) == (None, None)


KEYS = [
    "acquire_time",
    "reserve_time",
    "process_time",
    "ring0",
    "core0",
    "ngood_bytes",
    "nmissing_bytes",
    "nsrc",
    "nerror",
    "ghost",
    "span",
    "stride",
    "nringlet",
]
TEXTS = st.dictionaries(
    st.sampled_from(KEYS), st.one_of(st.floats(), st.integers(), st.sampled_from(["r", "0", "²"]), st.text(max_size=3))
)


@given(
    st.lists(
        st.dictionaries(
            st.sampled_from(
                [
                    "rings/r",
                    *(
                        f"{block}/{point}"
                        for block in "AB"
                        for point in ("perf", "stats", "in", "out", "bind", "sizes", "error")
                    ),
                ]
            ),
            TEXTS,
        ),
        max_size=4,
    )
)
def test_any_monitor_points_give_strict_json(trees):
    def text(fields):
        return "".join(f"{key} : {value}\n" for key, value in fields.items())

    looks = [
        update_of(4 * time, sample_of({path: (time, text(fields)) for path, fields in files.items()}))
        for time, files in enumerate([{}, *trees])
    ]
    for block in strict_json(to_json(snapshot_of(findings_over(looks)[1])))["pipelines"][0]["blocks"]:
        assert block["busy"] is None or 0 <= block["busy"] <= 1


@given(st.dictionaries(st.from_regex(r"[a-z_]+", fullmatch=True), st.from_regex(r"[!-~]*", fullmatch=True)))
def test_points_split_at_the_first_colon(fields):
    assert parse_point("\r\n".join(f"{key} : {value}" for key, value in fields.items())) == fields


def test_escape_codes_markup_and_bad_bytes_stay_text(tmp_path):
    write_tree(tmp_path, {"\x1b]0;x\x07[bold]B\udcff/perf": PERF, "C/note": b"k : \xff\x1b[2J"})
    text = run("--root", tmp_path, "--once", "-d", "0.1").out
    assert "\x1b" not in text and "?]0;x?[bold]B?" in text


def test_dead_and_reused_pids_are_not_live(tmp_path):
    with subprocess.Popen(["true"]) as dead:
        dead.wait()
    write_tree(tmp_path, {"B/perf": PERF}, dead.pid)
    write_tree(tmp_path, {"B/perf": PERF})
    for path in tmp_path.rglob("*"):
        os.utime(path, (1e9, 1e9))
    for pipeline in once(tmp_path)["pipelines"]:
        assert (pipeline["alive"], pipeline["status"], pipeline["blocks"][0]["busy"]) == (False, "critical", None)


def test_files_that_keep_updating_are_live_without_a_process(tmp_path):
    home = write_tree(tmp_path, {"B/perf": PERF}, 999_999_999)
    writer = f"import time\nwhile True: open({str(home / 'B/perf')!r}, 'w').write({PERF!r}); time.sleep(0.02)"
    with background([sys.executable, "-c", writer]):
        time.sleep(0.3)
        (pipeline,) = once(tmp_path, "-d", "1")["pipelines"]
    assert (pipeline["alive"], pipeline["command"], pipeline["findings"]) == (True, None, [])


def test_pid_selects_pipelines(tmp_path):
    for pid in (os.getpid(), os.getppid()):
        write_tree(tmp_path, {"B/perf": PERF}, pid)
    assert [each["pid"] for each in once(tmp_path, "-p", os.getpid())["pipelines"]] == [os.getpid()]


def test_labels_hold_what_differs():
    commands = {pid: ["python3", "-u", "/opt/xeng.py", "--config", "/etc/a.json", "-p", str(pid)] for pid in (0, 1)}
    assert label_all(commands | {2: ["/bin/beam", "-v"], 3: []}) == {
        0: "xeng -p 0",
        1: "xeng -p 1",
        2: "beam",
        3: "pid 3",
    }


def test_topology_of_two_sockets_and_64_threads(tmp_path):
    system = "sys/devices/system"
    files = {
        f"{system}/cpu/online": "0-63",
        f"{system}/node/node0/cpulist": "0-15,32-47",
        f"{system}/node/node1/cpulist": "16-31,48-63",
    }
    files |= {
        f"{system}/cpu/cpu{cpu}/topology/thread_siblings_list": f"{cpu % 32},{cpu % 32 + 32}" for cpu in range(64)
    }
    files |= {"sys/class/net/eth1/device/msi_irqs/70": "", "sys/class/net/eth10/device/x": "", "sys/class/net/lo/x": ""}
    rows = {"70": (17, "mlx5_comp0@pci:0000:3b:00.0"), "71": (50, "eth10-TxRx-0"), "72": (3, "nvme0q1")}
    files["proc/interrupts"] = " ".join(f"CPU{cpu}" for cpu in range(64)) + "".join(
        f"\n {irq}: {' '.join('9' if cpu == core else '0' for cpu in range(64))} PCI-MSI {name}"
        for irq, (core, name) in rows.items()
    )
    home = write_tree(tmp_path, files)
    cores = topology.read_cores(f"{home}/sys")
    assert (len(cores), cores[5], cores[48]) == (64, (5, 0, (37,)), (48, 1, (16,)))
    assert topology.read_interrupts(f"{home}/sys", f"{home}/proc") == {(17, "eth1"): 9, (50, "eth10"): 9}


def test_numa_placement():
    lines = ["7f00 bind:1 anon=3 N0=256 N1=768 kernelpagesize_kB=4"]
    assert placement.summarise(lines) == "node 0: 1 MiB (25%), node 1: 3 MiB (75%); policy bind:1"


def test_a_gpu_figure_that_the_driver_refuses_is_unknown(tmp_path, monkeypatch):
    (tmp_path / "pynvml.py").write_text(
        "from types import SimpleNamespace as Box\n"
        "class NVMLError(Exception): pass\n"
        "nvmlInit = nvmlShutdown = nvmlDeviceGetCount = nvmlDeviceGetHandleByIndex = nvmlMemory_v2 = lambda *_: 1\n"
        "def nvmlDeviceGetName(_): return 'Made up'\n"
        "def nvmlDeviceGetUtilizationRates(_): return Box(gpu=88)\n"
        "def nvmlDeviceGetMemoryInfo(*_): return Box(used=5, total=9)\n"
        "def nvmlDeviceGetPowerUsage(_): raise NVMLError\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pynvml", raising=False)
    reader = gpu.GpuReader(1)
    reader.close()
    reader.run()
    del sys.modules["pynvml"]
    assert wait_for(reader.read) == ((0, "Made up", 0.88, 5, 9, None),)
