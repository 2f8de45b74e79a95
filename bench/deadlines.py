"""How late each limit fires, and how soon a policy change or a reserved login takes effect."""

import argparse
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

from common import figure, percentile, print_table
from harness import Server, WireClient, WireError, wait_for

LIMIT = 0.3
CATCH = """DO $$ BEGIN LOOP
    BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN NULL; END;
END LOOP; END $$"""

Breach = Callable[[WireClient], None]
CASES: dict[str, tuple[str, Breach]] = {
    "timer: statement": ("statement_timeout", lambda c: c.send_query("SELECT pg_sleep(60)")),
    "timer: lock": ("lock_timeout", lambda c: c.send_query("SELECT pg_advisory_lock(0)")),
    "timer: idle in transaction": ("idle_in_transaction_session_timeout",
                                   lambda c: c.send_query("BEGIN")),
    "timer: transaction": ("transaction_timeout", lambda c: c.send_query("SELECT pg_sleep(60)")),
    "worker: caught cancel": ("statement_timeout", lambda c: c.send_query(CATCH)),
    "worker: no Sync": ("idle_in_transaction_session_timeout",
                        lambda c: c.execute_without_sync("SELECT 1")),
}

# Logs in for a bounded time, again as soon as it is refused.
STORM = """
import asyncio, struct, sys, time
body = struct.pack('!i', 3 << 16) + b'user\\0app\\0database\\0postgres\\0\\0'
async def retry(end):
    while time.monotonic() < end:
        try:
            reader, writer = await asyncio.open_connection('127.0.0.1', int(sys.argv[1]))
            writer.write(struct.pack('!i', len(body) + 4) + body)
            await reader.read()
            writer.close()
        except OSError:
            pass
async def main():
    await asyncio.gather(*(retry(time.monotonic() + 120) for _ in range(int(sys.argv[2]))))
asyncio.run(main())
"""


def lateness(server: Server, role: str, breach: Breach) -> float:
    with server.wire().login(role) as client:
        time.sleep(random.uniform(0, 0.1))  # so as not to fall in step with the worker
        start = time.monotonic()
        breach(client)
        client.read_error()
        return time.monotonic() - start - LIMIT


def blocker_lateness(server: Server, key: int) -> float:
    with server.wire().login("blocker") as holder, server.wire().login() as victim:
        holder.query(f"BEGIN; SELECT pg_advisory_xact_lock({key})")
        time.sleep(random.uniform(0, 0.1))
        start = time.monotonic()
        victim.query(f"SELECT pg_advisory_xact_lock({key})")
        return time.monotonic() - start - LIMIT


def propagation(server: Server) -> float:
    """From the commit of a new limit to the end of a session that is already over it."""
    server.sql("ALTER ROLE changing SET idle_session_timeout = 0")
    with server.wire().login("changing") as client:
        time.sleep(0.06)
        start = time.monotonic()
        server.sql("ALTER ROLE changing SET idle_session_timeout = 1")
        client.read_error()
        return time.monotonic() - start


def try_login(server: Server, role: str) -> "WireClient | None":
    client = server.wire()
    try:
        return client.login(role)
    except (WireError, EOFError, OSError):
        client.close()
        return None


def reserved_logins(retriers: int, count: int) -> list[float]:
    """Until a role with two reserved slots is in, trying again at once when refused."""
    with Server() as server:
        server.sql("CREATE ROLE app LOGIN; CREATE ROLE health LOGIN;"
                   "ALTER ROLE health SET pool_manager.reserved_slots = 2")
        held = list(iter(lambda: try_login(server, "app"), None))
        times = []
        command = [sys.executable, "-c", STORM, str(server.port), str(retriers)]
        with subprocess.Popen(command) as storm:
            try:
                time.sleep(1)
                for _ in range(count):
                    start = time.monotonic()
                    while (client := try_login(server, "health")) is None:
                        if time.monotonic() - start > 10:
                            break
                    times.append(time.monotonic() - start)
                    if client:
                        client.close()
            finally:
                storm.terminate()
        assert held
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    samples = parser.parse_args().samples
    results: dict[str, list[float]] = {}
    with Server() as server, ThreadPoolExecutor(40) as threads:
        server.sql("CREATE EXTENSION pool_manager; SELECT pg_advisory_lock(0)")

        def govern(role: str, setting: str) -> None:
            server.sql(f"CREATE ROLE {role} LOGIN; SELECT pool_manager.set_baseline('{role}', "
                       f"{setting} => '{LIMIT}s')")

        for number, (name, (setting, breach)) in enumerate(CASES.items()):
            govern(f"r{number}", setting)
            results[name] = list(threads.map(lambda _: lateness(server, f"r{number}", breach),
                                             range(samples)))
            wait_for(lambda: server.value("SELECT sessions FROM pool_manager.status") == 1)
        govern("blocker", "idle_blocker_timeout")
        results["worker: idle blocker"] = list(threads.map(
            lambda key: blocker_lateness(server, key + 1), range(samples)))
        govern("changing", "statement_timeout")
        results["a change reaches an idle session"] = [propagation(server) for _ in range(20)]
    for retriers in (20, 200):
        results[f"reserved login, {retriers} clients retrying"] = reserved_logins(retriers, 20)
    print_table(["ms", "median", "p99", "samples"], [
        [name, *(figure(percentile(times, percent) * 1000) for percent in (50, 99)), len(times)]
        for name, times in results.items()])


if __name__ == "__main__":
    main()
