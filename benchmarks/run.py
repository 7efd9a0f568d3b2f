"""Runs the benchmarks named, or all of them, and prints the table in docs/performance.md."""

import compileall
import sys

import live
import logs
import real_bifrost
from common import PROJECT, Skipped


def shown(value, unit):
    if value is None:
        return ""
    return f"{value:.0f}{unit}" if value >= 100 else f"{value:.3g}{unit}"


def main(names):
    # As pip does. Where Python may not write bytecode, a checkout would be compiled at every start.
    compileall.compile_dir(PROJECT / "bftop", quiet=1)
    broken = False
    print("| Measure | Reached | Limit | Aim | |\n|---|---|---|---|---|", flush=True)
    for benchmark in (*live.BENCHMARKS, *logs.BENCHMARKS, *real_bifrost.BENCHMARKS):
        try:
            for what, value, unit, limit, aim in benchmark() if not names or benchmark.__name__ in names else ():
                over = limit is not None and value > limit
                verdict = (
                    "**over the limit**" if over else "**aim missed**" if aim is not None and value > aim else "ok"
                )
                print(
                    f"| {what} | {' | '.join(shown(each, unit) for each in (value, limit, aim))} | {verdict} |",
                    flush=True,
                )
                broken |= over
        except Skipped as reason:
            print(f"| {benchmark.__name__} | | | | skipped: {reason} |", flush=True)
    return int(broken)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
