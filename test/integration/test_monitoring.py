"""report(), metrics() and the files in monitoring/, against real Prometheus."""

import contextlib
import json
import os
import re
import shutil
import signal
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import PgBouncer, free_port, wait_for
from harness.process import Daemon, hand_over, run, scratch_directory

MONITORING = Path(__file__).parents[2] / "monitoring"
ODD_NAME = 'a"} 1\n\\é'


@pytest.fixture(scope="module")
def shared_server(make_module_server):
    server = make_module_server()
    server.sql("CREATE ROLE monitor LOGIN IN ROLE pg_monitor;"
               " ALTER ROLE monitor SET pool_manager.reserved_slots = 2;"
               " ALTER ROLE monitor SET pool_manager.max_slots = 10;"
               " CREATE ROLE app LOGIN; ALTER ROLE app SET pool_manager.max_active = 4;"
               " CREATE TABLE orders (); GRANT ALL ON orders TO app;"
               ' CREATE ROLE "' + ODD_NAME.replace('"', '""') + '" LOGIN')
    return server


@pytest.fixture
def busy(server):
    """A measured pool, an odd name, and a pooler with a queue behind an idle blocker."""
    def measured():
        server.pgbench("-n", "-c2", "-T1", user="app", script="SELECT 1")
        return server.value("SELECT confidence <> 'insufficient data' FROM pool_manager.pool_sizes"
                            " WHERE rolname = 'app'")

    wait_for(measured, timeout=90)
    with ThreadPoolExecutor() as threads, PgBouncer(server, {"default_pool_size": 1}) as pooler:
        server.configure({"pool_manager.pgbouncer_consoles":
                          f"host={pooler.host} port={pooler.port} user=postgres"})
        odd, holder, waiter = server.connect(ODD_NAME), pooler.connect("app"), pooler.connect("app")
        holder.execute("BEGIN; LOCK orders")
        threads.submit(waiter.execute, "SELECT 1")
        threads.submit(odd.execute, "SELECT FROM orders")
        wait_for(lambda: server.value("SELECT sum(cl_waiting) FROM pool_manager.pgbouncer_pools")
                 and server.value("SELECT severity = 'critical'"
                                  " FROM pool_manager.idle_in_transaction WHERE rolname = 'app'"))
        yield pooler
    server.configure({"pool_manager.pgbouncer_consoles": None})


def report(server, **options):
    return server.column("SELECT pool_manager.report()", user="monitor", **options)


def test_the_report_fits_a_screen_and_its_first_fix_runs(server, busy):
    lines = wait_for(lambda: "WORST" in str(shown := report(server)) and shown)
    text = "\n".join(lines)
    assert lines[0].startswith("CRITICAL: ")
    assert len(lines) <= 45 and max(map(len, lines)) <= 78 and len(text.splitlines()) == len(lines)
    for expected in (r"SLOTS +█+░+ +\d+ of 100", r"transactions/s +[▁-█ ]*█",
                     r"app +\d+ .* 1  BEGIN; LOCK orders",
                     r"POOL SIZES.*\n(.*\n)*  app@postgres +\d",
                     rf"app@postgres +1 +1  pooler {busy.host}:{busy.port}"):
        assert re.search(expected, text), text
    plain = "".join(report(server, client_encoding="LATIN1"))
    assert re.search(r"SLOTS +#+\.+", plain)

    server.psql(re.search(r"SELECT pool_manager.terminate.*;", text)[0])
    wait_for(lambda: not report(server)[0].startswith("CRITICAL"))


def test_metrics_pass_promtool_and_names_stay_text(server, busy):
    text = server.psql("SELECT pool_manager.metrics()", "-At", user="monitor")
    checked = run("promtool", "check", "metrics", stdin=text)
    assert checked.stdout + checked.stderr == ""
    lines = text.splitlines()
    assert ('pool_manager_connections{state="active",datname="postgres",'
            r'rolname="a\"} 1\n\\é"} 1') in lines
    assert "pool_manager_idle_blocked_sessions 1" in lines
    assert 'pool_manager_queue_max_active{rolname="app"} 4' in lines
    assert (f'pool_manager_pooler_waiting_clients{{pooler="{busy.host}:{busy.port}",'
            'datname="postgres",rolname="app"} 1') in lines


def test_the_alert_rules_pass_their_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", MONITORING / "alerts_test.yml").stdout


@contextlib.contextmanager
def prometheus_scraping(*servers):
    """Runs the shipped files with other addresses and a quicker pace. Gives an API caller."""
    directory = scratch_directory()
    exporter, prometheus = (f"127.0.0.1:{free_port()}" for _ in range(2))
    for name in "sql_exporter.yml", "prometheus.yml", "alerts.yml":
        text = (MONITORING / name).read_text()
        text = re.sub(r".*localhost:5432.*\n", lambda line: "".join(
            line[0].replace("localhost:5432", f"{one.host}:{one.port}") for one in servers), text)
        (directory / name).write_text(text.replace("localhost:9237", exporter).replace("15s", "1s"))
        hand_over(directory / name)

    def api(path, **parameters):
        url = f"http://{prometheus}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
                return json.load(answer)["data"]
        except OSError as error:
            if getattr(error, "code", 503) != 503:  # anything but "not up yet"
                raise
            return {"result": []}

    with contextlib.ExitStack() as cleanup:
        for name, *arguments in (
                ("prometheus-sql-exporter", "-config.file=sql_exporter.yml",
                 f"-web.listen-address={exporter}"),
                ("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                 f"--web.listen-address={prometheus}")):
            daemon = Daemon([os.path.realpath(shutil.which(name)), *arguments],
                            directory / f"{name}.log")
            cleanup.callback(daemon.stop, signal.SIGKILL)
        yield api


def test_prometheus_scrapes_a_primary_and_a_standby_and_fills_the_dashboard(server, busy,
                                                                            make_server):
    standby = make_server(primary=server)
    primary_name, standby_name = (f"{one.host}:{one.port}" for one in (server, standby))
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]

    with prometheus_scraping(server, standby) as api:
        def query(expression, instance=primary_name):
            expression = expression.replace("$instance", instance).replace("$__rate_interval", "1m")
            return api("query", query=expression)["result"]

        wait_for(lambda: {series["metric"]["instance"]: series["value"][1]
                          for series in query("pool_manager_in_recovery")}
                 == {primary_name: "0", standby_name: "1"}, timeout=60)
        for expression in queries:
            wait_for(lambda: query(expression), expression)
            query(expression, standby_name)
        assert query(queries[0], standby_name)

        # The exporter loses no metric and no label, and the rules name only metrics that exist.
        scraped = {(series["metric"].pop("__name__"), *sorted(series["metric"]))
                   for series in query('{__name__=~"pool_manager_.*", instance="$instance"}')}
        samples = server.rows("SELECT metric, jsonb_strip_nulls(labels) FROM"
                              " pool_manager.metric_samples() WHERE metric !~ 'last_event'")
        assert scraped >= {(name, *sorted([*labels, "instance", "job"]))
                           for name, labels in samples}
        in_rules = re.findall(r"pool_manager_\w+", (MONITORING / "alerts.yml").read_text())
        assert set(in_rules) <= {name for name, *_ in scraped}
        assert ODD_NAME in api("label/rolname/values")
        wait_for(lambda: query('ALERTS{alertname="PoolManagerCriticalFinding",'
                               ' code="idle_transaction", instance="$instance"}'))
