import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, Replay, read_json, refusal, shared, summary

from bftop.demos import logs
from bftop.dprof.profile import Profile

PUBLIC = [
    f"{name}/tmon.out" for name in ("nested", "old-synthetic", "public-ppi", "public-segmentor", "unfinished", "unwind")
]
HEADER = "#fOrTyTwO\n$hz=100;\n$rrun_utime=90; $rrun_stime=10; $rrun_rtime=200;\nPART2\n& 1 m a\n& 2 m b\n& 3 m c\n"


def table(records, header=HEADER):
    (found,) = summary("-", stdin=(header + records.replace(",", "\n")).encode())["passes"]
    return {sub["name"]: (sub["calls"], sub["exclusive_s"], sub["inclusive_s"]) for sub in found["subs"]}


@pytest.mark.parametrize(
    "name", [*PUBLIC, "series/tmon_1798188603", "series/tmon_1798188605", "series/tmon_1798188608"]
)
def test_public_profiles_give_their_expected_figures(name):
    entry = read_json(shared("data/dprof/expected.json"))["files"][name]
    expected = entry.get("goto_corrected") or entry["as_dprofpp"]
    profile, data = Replay(shared(f"data/dprof/{name}")).state.profiles[0], summary(shared(f"data/dprof/{name}"))
    assert data["skipped_lines"] == 0 and bool(data["warnings"]) == ("unfinished" in name)
    for clock, wall in (("user+system", False), ("real", True)):
        assert {row.name: list(row[1:]) for row in profile.table(wall=wall)} == {
            sub: pytest.approx(row, abs=1e-8) for sub, row in expected[clock]["subs"].items()
        }
        if "unfinished" not in name:
            assert profile.totals(wall=wall) == pytest.approx(
                (expected[clock]["elapsed"], expected[clock]["total"]), abs=1e-8
            )
    assert (data["passes"][0]["elapsed_s"], data["passes"][0]["total_s"]) == pytest.approx(profile.totals(), abs=1e-8)


def test_a_profile_of_gotos_alone_is_refused():
    assert "only goto records" in refusal("--replay", "-", "--summary", stdin=(HEADER + "* 1\n* 2\n").encode())
    assert "only goto records" in refusal("--replay", shared("data/dprof/public-gotos-only/tmon.out"))


def test_goto_is_booked_to_the_sub_that_ran():
    assert table("+ 1,@ 10 0 10,* 2,@ 30 0 30,- 1") == {"m::a": (1, 0.1, 0.1), "m::b": (1, 0.3, 0.3)}


def test_recursion_counts_once_and_die_unwinds():
    assert table("+ 1,@ 10 0 0,+ 1,@ 0 10 0,+ 2,@ 5 0 0,/ 9,/ 9,- 1") == {
        "m::a": (2, 0.2, 0.25),
        "m::b": (1, 0.05, 0.05),
    }


def test_overhead_and_flushes_are_taken_out():
    header = HEADER.replace("PART2", "$over_utime=2; $over_tests=1\nPART2")
    assert table("+ 1,@ 10 0 0,+ & Devel::DProf::write,@ 50 0 0,- & Devel::DProf::write,- 1", header) == {
        "m::a": (1, 0.08, 0.08)
    }


def test_an_unfinished_profile_opens_with_stand_in_totals():
    found = summary("-", stdin=b"#fOrTyTwO\n$hz=100;\n   \nPART2\n& 1 m a\n+ 1\n@ 20 10 50\n+ 1\n")
    assert (found["passes"][0]["total_s"], found["passes"][0]["elapsed_s"]) == (0.3, 0.5)
    assert "unfinished" in found["warnings"][0]


def test_a_cut_profile_says_so():
    assert "cut short" in summary("-", stdin=(FIXTURES / "dprof/tmon.out").read_bytes()[:-100])["warnings"][-1]


def test_the_header_is_never_executed(tmp_path):
    assert table("+ 1,- 1", HEADER.replace("PART2", f"$x=`touch {tmp_path}/ran`;\nPART2")) == {"m::a": (1, 0, 0)}
    assert not list(tmp_path.iterdir())


@given(
    st.lists(st.sampled_from(["+ 1", "+ 2", "+ 3", "- 1", "/ 2", "* 3", "@ 1 0 2", "@ 0 3 3", "@ x", "+"]), max_size=80)
)
def test_exclusive_times_add_up_to_no_more_than_the_ticks(records):
    profile = Profile("", None)
    profile.feed([line.encode() for line in (*HEADER.splitlines(), *records)])
    rows = profile.table()
    assert sum(row.calls for row in rows) == sum(record[:2] in ("+ ", "* ") for record in records)
    assert sum(row.exclusive for row in rows) <= (records.count("@ 1 0 2") + 3 * records.count("@ 0 3 3")) / 100 + 1e-9
    assert all(0 <= row.exclusive <= row.inclusive for row in rows)


def test_the_table_fills_in_beside_the_stack():
    replay = Replay(FIXTURES / "dprof", at="50%")
    assert "main::schedule" in replay.text(140, 20).partition("CALL STACK")[2] and "so far" in replay.text()
    replay.go("100%")
    assert "main::fits" in replay.text().splitlines()[4]
    assert "main::save" in replay.press("w").splitlines()[5]
    assert "44  main::find_slot" in replay.press("enter").partition("Callers")[2]


def test_a_folder_is_a_series_in_numeric_order(tmp_path):
    for epoch, jobs in ((998, 20), (999, 40), (1000, 80)):
        (tmp_path / f"tmon_{epoch}0").write_text("".join(logs.profile_lines(jobs)))
        (tmp_path / f"tmondate_{epoch}0").write_text(f"{epoch}0\n")
    assert [each["start"] for each in summary(tmp_path)["passes"]] == [9980, 9990, 10000]
    text = Replay(tmp_path).text()
    assert "pass 3 of 3" in text and "▂▃█" in next(line for line in text.splitlines() if "find_slot" in line)


def test_a_second_profile_in_one_file_is_not_added_to_the_first():
    one = (FIXTURES / "dprof/tmon.out").read_bytes()
    alone, joined = summary("-", stdin=one), summary("-", stdin=one * 2)
    assert joined["passes"] == alone["passes"] and "more than one profile" in joined["warnings"][-1]


def test_unusable_passes_are_named_and_not_shown(tmp_path):
    (tmp_path / "tmon_100").write_bytes((FIXTURES / "dprof/tmon.out").read_bytes())
    (tmp_path / "tmon_200").write_bytes(b"")
    (tmp_path / "tmon_300").write_bytes(b"#fOrTyTwO\n$hz=100;\nPART2\n")
    text = Replay(tmp_path).text()
    assert "tmon_200, tmon_300: no usable records" in text and "pass 1 of 3" in text
