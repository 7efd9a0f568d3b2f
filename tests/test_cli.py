import ast
import re
import subprocess
import sys

import pytest
from support import FIXTURES, LOGS, PROJECT, refusal, run

from bftop.options import build_parser
from bftop.outputs.prometheus import METRICS

CRUNCH = FIXTURES / "crunch.log"
CORE = {"errors", "panels", "replay"}
MAY_IMPORT = {
    "errors": set(),
    "kinds": {"replay"},
    "options": {"", "errors", "kinds", "replay", "bifrost"},
    "panels": {"errors"},
    "replay": {"errors", "panels"},
    "ui": {"panels"},
    **dict.fromkeys(("bifrost", "crunchstat", "workqueue", "swf", "dprof", "lifecycle"), CORE),
    "outputs": CORE | {"bifrost"},
    "demos": {"", "errors", "bifrost"},
    "commands": CORE | {"bifrost", "demos", "kinds", "options", "outputs", "ui"},
    "cli": {"", "commands", "errors", "panels"},
    "__init__": {"bifrost"},
    "__main__": {"cli"},
}
LIBRARY_USERS = {
    "textual": {"ui"},
    "rich": {"ui", "panels", "outputs"},
    "psutil": {"bifrost"},
    "pynvml": {"bifrost"},
    "watchfiles": {"replay"},
    "PIL": {"outputs"},
    "prometheus_client": {"outputs"},
}


def test_packages_import_only_what_they_may():
    for path in (PROJECT / "bftop").rglob("*.py"):
        package = path.relative_to(PROJECT / "bftop").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            names = (
                [node.module]
                if isinstance(node, ast.ImportFrom)
                else [each.name for each in node.names]
                if isinstance(node, ast.Import)
                else []
            )
            for top, inner, *_ in (f"{name}.".split(".") for name in names):
                if top == "bftop":
                    assert inner == package or inner in MAY_IMPORT[package], f"{path} imports bftop.{inner}"
                else:
                    assert top in sys.stdlib_module_names or package in LIBRARY_USERS[top], f"{path} imports {top}"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--speed 2", "--speed needs --replay"),
        ("--ssh x", "--ssh needs --host"),
        ("--demo --root x", "cannot be used together"),
        ("--json --dot", "cannot be used together"),
        ("--record - --json", "cannot be used together"),
        ("-d 0", "not a number from"),
        ("-d nan", "not a number from"),
        ("-p x", "not a whole number"),
        ("--prometheus a:b", "not a whole number"),
        ("--once --sort nothing", "choose from"),
        (f"--replay {CRUNCH} --record x", "for live monitoring"),
        (f"--replay {CRUNCH} --summary --from 5", "cannot be used together"),
        (f"--replay {CRUNCH} --from noon", "not a time"),
        (f"--replay {CRUNCH} --head 3", "does not apply"),
        (f"--replay {LOGS['lifecycle']} --emit", "one stream"),
    ],
)
def test_wrong_usage_says_what_is_wrong(flags, complaint):
    assert complaint in refusal(*flags.split(), status=2)


@pytest.mark.parametrize(
    ("module", "flags"), [("PIL", f"--replay {CRUNCH} --gif x.gif"), ("prometheus_client", "--demo --prometheus 1")]
)
def test_a_missing_extra_is_named(module, flags, tmp_path):
    program = f"import sys; sys.modules[{module!r}] = None; from bftop.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", program, *flags.split()], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and "pip install" in done.stderr


@pytest.mark.parametrize("kind", LOGS)
def test_each_demo_has_every_output(kind):
    assert f"demo-{kind}" in run("--demo", kind, "--from", "50%", "--once").out
    assert run("--demo", kind, "--summary", "--ascii").out.isascii()
    assert len(run("--demo", kind, "--csv").out.splitlines()) > 3


def test_the_manual_covers_every_flag_and_metric_and_its_links_hold():
    pages = [PROJECT / "README.md", *(PROJECT / "docs").glob("*.md")]
    reference = (PROJECT / "docs/scripting.md").read_text()
    assert [flag for flag in re.findall(r"--[a-z][a-z-]+", build_parser().format_help()) if flag not in reference] == []
    assert [name for name in METRICS if name not in reference] == []
    for page in pages:
        assert [
            link for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()) if not (page.parent / link).exists()
        ] == []
