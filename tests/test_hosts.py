import getpass
import os
import shlex
import socket
import subprocess
import sys

import psutil
import pytest
from support import COMMAND, FIXTURES, Terminal, background, program, refusal, run, strict_json, summary, wait_for
from test_live import SLOW
from trees import write_tree

from bftop.bifrost.hostnames import expand

REMOTE = shlex.join(COMMAND)
FAKE_SSH = f"""#!/bin/sh
case "$1" in
  down) echo "ssh: connect to host down port 22: Connection refused" >&2; exit 255;;
  bare) echo "sh: bftop: not found" >&2; exit 127;;
  slow) exec sleep 100;;
  once) [ -e "$0.seen" ] || {{ touch "$0.seen"; exit 255; }};;
  skewed) cat {FIXTURES}/v1.bftop; exec sleep 100;;
esac
printf 'Welcome! \\033[31m'; echo banner >&2
exec sh -c "$2"
"""


@pytest.fixture
def fake(tmp_path):
    (tmp_path / "ssh").write_text(FAKE_SSH)
    (tmp_path / "ssh").chmod(0o755)
    write_tree(tmp_path / "a root", SLOW)
    return [
        "--ssh",
        tmp_path / "ssh",
        "--remote-command",
        REMOTE,
        "--root",
        tmp_path / "a root",
        "-d",
        "0.3",
        "--stall-seconds",
        300,
    ]


def remote_processes(root):
    return [each for each in psutil.process_iter(["cmdline"]) if f"--root={root}" in (each.info["cmdline"] or ())]


def test_ranges():
    assert expand("gpu[08-10],a[1,3]b,me@head,gpu09") == ["gpu08", "gpu09", "gpu10", "a1b", "a3b", "me@head"]


@pytest.mark.parametrize("host", ["-oProxyCommand=x", "a;b", "a b", "$(x)", "me@-x", "", "a[9-1]", "a[1-999999]"])
def test_a_host_is_never_an_option_or_a_shell_word(host):
    assert "--host" in refusal(f"--host={host}", "--ssh", "false", "--once", status=2)


def test_every_host_gives_figures_or_its_reason(fake, tmp_path):
    lines = run("--host", "up[1-2],down,bare", *fake, "--once", "--json", "--record", tmp_path / "all").out.splitlines()
    hosts = {each["host"]["name"]: each for each in map(strict_json, lines)}
    assert [hosts[name]["pipelines"][0]["bottleneck"] for name in ("up1", "up2")] == ["B", "B"]
    assert "refused" in hosts["down"]["host"]["error"] and "--remote-command" in hosts["bare"]["host"]["error"]
    assert (hosts["down"]["pipelines"], hosts["down"]["host"]["cpu"]) == ([], None)
    assert summary(tmp_path / "all")["hosts"] == ["up1", "up2", "down", "bare"]
    assert set(lines) <= set(run("--replay", tmp_path / "all", "--json").out.splitlines())
    assert "up1: " in run("--host", "up1,up2", *fake, "--check", status=1).out
    assert "down: " in run("--host", "up1,down", *fake, "--check", status=3).out


def test_a_slow_host_holds_up_no_other_and_a_failed_one_is_retried(fake, tmp_path):
    with Terminal("--host", "up,slow,once", *fake, size=(120, 24)) as terminal:
        assert "connecting" in terminal.expect("2 warning")
        terminal.press("enter")
        terminal.expect("ACQUIRE")
        terminal.press("escape")
        terminal.expect("no answer for")
        terminal.press("q")
        assert terminal.exit_status() == 0
    wait_for(lambda: not remote_processes(tmp_path / "a root"), "the remote processes to end")


def test_a_skewed_clock_does_no_harm_and_a_silent_host_shows_no_old_figures(fake):
    with Terminal("--host", "skewed", *fake) as terminal:
        assert "stale" not in terminal.expect("Writer")
        assert "Writer" not in terminal.expect("no sample for")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def ssh_path(tmp_path):
    """A PATH whose `ssh` is the real one, reading a config that leads only to our own sshd."""
    daemon, ssh, port = program("sshd"), program("ssh"), free_port()
    for key in ("host_key", "user_key", "wrong_key"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    (tmp_path / "banner").write_text("Authorised use only\n")
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host_key\nAuthorizedKeysFile {tmp_path}/user_key.pub\n"
        f"StrictModes no\nPidFile none\nBanner {tmp_path}/banner\n"
        f"PasswordAuthentication yes\nUsePAM {'no' if os.getuid() else 'yes'}\n"
    )
    (tmp_path / "known_hosts").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host_key.pub').read_text()}")
    (tmp_path / "config").write_text(
        f"Host gpu*\n IdentityFile {tmp_path}/user_key\nHost locked\n IdentityFile {tmp_path}/wrong_key\n"
        f"Host *\n HostName 127.0.0.1\n Port {port}\n User {getpass.getuser()}\n"
        " IdentitiesOnly yes\n IdentityAgent none\n"
        f" UserKnownHostsFile {tmp_path}/known_hosts\n"
    )
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ssh").write_text(f'#!/bin/sh\nexec {ssh} -F {tmp_path}/config "$@"\n')
    (tmp_path / "bin/ssh").chmod(0o755)
    with background([daemon, "-D", "-f", tmp_path / "sshd_config", "-E", tmp_path / "sshd.log"]):
        wait_for(lambda: is_listening(port), "sshd")
        yield f"{tmp_path}/bin:{os.environ['PATH']}"


def test_through_a_real_sshd(ssh_path, tmp_path):
    root = write_tree(tmp_path / "root", SLOW).parent
    flags = ["--remote-command", REMOTE, "--root", root, "--stall-seconds", 300]
    with Terminal("--host", "gpu[01-02],locked", *flags, size=(140, 24), PATH=ssh_path) as terminal:
        terminal.expect(lambda text: "2 warning" in text and "needs a password" in text)
        assert len([each for each in remote_processes(root) if each.info["cmdline"][0] == sys.executable]) == 2
        terminal.process.kill()
        wait_for(lambda: not remote_processes(root), "the remote processes to end")
    assert (
        "bftop not found there"
        in run("--host", "gpu01", "--remote-command", "no-such-bftop", "--check", status=3, PATH=ssh_path).out
    )
