import contextlib
import json
import os
import subprocess
import sys
import time
import urllib.request

import psutil
from support import COMMAND, PROJECT, background, program, refusal, wait_for
from test_hosts import free_port, is_listening
from test_live import HEALTHY
from trees import write_tree

from bftop.outputs.prometheus import METRICS

RULES = PROJECT / "deploy/alerts.yml"


def get(port, path="metrics"):
    with contextlib.suppress(OSError):
        return (
            urllib.request.build_opener(urllib.request.ProxyHandler({}))
            .open(f"http://127.0.0.1:{port}/{path}")
            .read()
            .decode()
        )
    return ""


@contextlib.contextmanager
def exporter(*flags):
    port = free_port()
    with background([*COMMAND, "--prometheus", port, "-d", "0.2", *flags], stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: is_listening(port), "the exporter")
        yield port, process


def test_promtool_accepts_the_metrics_and_rules():
    with exporter("--demo") as (port, process):
        text = wait_for(
            lambda: (
                "packet_loss_ratio{" in (text := get(port))
                and 'source="measured"' in text
                and "bftop_finding{" in text
                and text
            )
        )
        assert [each.laddr.ip for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"] == [
            "127.0.0.1"
        ]
        assert "already in use" in refusal("--demo", "--prometheus", port)
    assert all(f"# TYPE bftop_{name} " in text for name in METRICS)
    subprocess.run([program("promtool"), "check", "metrics"], input=text.encode(), check=True)
    subprocess.run([program("promtool"), "check", "rules", RULES], check=True)


def test_labels_are_quoted_and_a_restart_leaves_no_dead_series(tmp_path):
    sleeper = [sys.executable, "-c", "import time; time.sleep(99)"]
    with exporter("--root", tmp_path) as (port, _):
        with background(sleeper) as first:
            write_tree(tmp_path, HEALTHY | {'a"b\\/perf': HEALTHY["B/perf"]}, first.pid)
            wait_for(lambda: 'block="a\\"b\\\\"' in get(port))
        wait_for(lambda: 'kind="exited"' in get(port))
        with background(sleeper) as second:
            write_tree(tmp_path, HEALTHY, second.pid)
            text = wait_for(lambda: f'pid="{second.pid}"' in (text := get(port)) and text)
            assert f'pid="{first.pid}"' not in text and "exited" not in text


def test_a_real_prometheus_fires_the_stall_alert(tmp_path):
    home, web = write_tree(tmp_path / "root", HEALTHY), free_port()
    with exporter("--root", home.parent, "--stall-seconds", 300) as (port, _):
        config = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(RULES)]}
        config["scrape_configs"] = [{"job_name": "bftop", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}]
        (tmp_path / "config.yml").write_text(json.dumps(config))
        flags = [
            f"--config.file={tmp_path}/config.yml",
            f"--storage.tsdb.path={tmp_path}/data",
            f"--web.listen-address=127.0.0.1:{web}",
        ]
        with background([program("prometheus"), *flags], stderr=subprocess.DEVNULL):
            wait_for(lambda: '"block":"B"' in get(web, "api/v1/query?query=bftop_block_busy_ratio"), "a scrape")
            assert "firing" not in get(web, "api/v1/alerts")
            os.utime(home / "B/perf", (time.time() - 1000,) * 2)
            alerts = wait_for(
                lambda: "firing" in (text := get(web, "api/v1/alerts")) and json.loads(text)["data"]["alerts"],
                "the alert",
            )
    assert [(each["labels"]["alertname"], each["labels"]["block"]) for each in alerts] == [("BifrostBlockStalled", "B")]
