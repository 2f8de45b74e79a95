"""Every feature at once, under load, while clients, workers and the server are being killed."""

import contextlib
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

import psycopg

from harness.client import Connection
from harness.managed import ManagedPooler
from harness.server import Server
from harness.wait import wait_for

SETUP = """
CREATE ROLE apps; CREATE TABLE accounts AS SELECT id, 0 AS balance FROM generate_series(1, 50) id;
GRANT ALL ON accounts TO apps;
SELECT pool_manager.set_baseline('apps', statement_timeout => '1min', lock_timeout => '1min',
                                 idle_blocker_timeout => '1min', max_slots => 70);
CREATE ROLE steady LOGIN IN ROLE apps; ALTER ROLE steady SET pool_manager.reserved_slots = 4;
CREATE ROLE queued LOGIN IN ROLE apps; ALTER ROLE queued SET pool_manager.max_active = 1;
ALTER ROLE queued SET pool_manager.queue_timeout = '1min';
CREATE ROLE pooled LOGIN IN ROLE apps; ALTER ROLE pooled SET pool_manager.pool_mode = 'transaction';
CREATE ROLE rogue LOGIN IN ROLE apps; ALTER ROLE rogue SET pool_manager.max_active = 2;
ALTER ROLE rogue SET idle_in_transaction_session_timeout = '50ms'"""
WORKERS = "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE 'pool_manager%'"


@dataclass
class Outcome:
    rounds: int = 0
    transactions: "Counter[str]" = field(default_factory=Counter)
    upsets: "Counter[str]" = field(default_factory=Counter)
    worker_kilobytes: list[int] = field(default_factory=list)


def _transact(session: Connection, chance: random.Random) -> None:
    if chance.random() < 0.5:
        session.execute("SELECT sum(balance) FROM accounts")
        return
    session.execute("BEGIN")
    session.execute(f"UPDATE accounts SET balance = balance + 1 WHERE id = {chance.randint(1, 50)}")
    session.execute("COMMIT" if chance.random() < 0.9 else "ROLLBACK")


class Soak:
    """Raises as soon as a well-behaved client is hit, a count is off or a slot has leaked."""

    def __init__(self, server: Server, seed: int) -> None:
        self.server = server
        self.chance = random.Random(seed)
        self.outcome = Outcome()
        self.deadline = 0.0
        server.sql(SETUP)
        self.pooler = ManagedPooler(server).start()

    def run(self, rounds: int, seconds: float) -> Outcome:
        """Each round ends with a crash. The worker is killed only in every other one, so that its
        memory can be seen to stay level in the rest."""
        for number in range(rounds):
            self.pooler.wait_until_admitted("pooled")
            self._round(seconds, kill_workers=number % 2 == 0)
            self.server.crash()
            self.outcome.rounds += 1
        return self.outcome

    def _round(self, seconds: float, kill_workers: bool) -> None:
        self.deadline = time.monotonic() + seconds
        with ThreadPoolExecutor(10) as threads:
            clients = [(role, threads.submit(self._behave, role, self.chance.random()))
                       for role in ("steady", "steady", "queued", "queued", "queued")]
            others = [threads.submit(work, self.chance.random())
                      for work in (self._use_pooler, self._use_pooler, self._misbehave)]
            self._upset(kill_workers)
        counted: "Counter[str]" = Counter()
        for role, client in clients:
            counted[role] += client.result()
        for other in others:
            other.result()
        for role, count in counted.items():
            ours = self.server.value(
                "SELECT transactions FROM pool_manager.totals WHERE rolname = %s", [role])
            assert ours == count, f"{role} ran {count} transactions, and {ours} were counted"
        self.outcome.transactions += counted
        wait_for(lambda: self.server.value(
            "SELECT (SELECT sessions FROM pool_manager.status) = count(*) AND "
            "(SELECT sum(running + waiting) FROM pool_manager.queues) = 0 FROM pg_stat_activity "
            "WHERE backend_type = 'client backend'"), "all slots and places to be given back")

    def _running(self) -> bool:
        return time.monotonic() < self.deadline

    def _behave(self, role: str, seed: float) -> int:
        chance, count = random.Random(seed), 0
        while self._running():
            with self.server.connect(role) as session:
                for _ in range(chance.randint(1, 200)):
                    _transact(session, chance)
                    count += 1
                    time.sleep(0.005)
        return count

    def _use_pooler(self, seed: float) -> None:
        chance = random.Random(seed)
        while self._running():
            # Killing the pooler does cut its clients off.
            with (contextlib.suppress(psycopg.OperationalError),
                  self.pooler.connect("pooled") as own):
                tenant = str(chance.random())
                own.execute(f"SET app.tenant = '{tenant}'")
                for _ in range(20):
                    _transact(own, chance)
                    assert own.execute("SHOW app.tenant").fetchone() == (tenant,)
            time.sleep(0.05)

    def _misbehave(self, seed: float) -> None:
        chance = random.Random(seed)
        while self._running():
            with self.server.wire().login("rogue") as client:
                client.send_query(chance.choice([
                    "BEGIN; UPDATE accounts SET balance = 0 WHERE id = 1", "SELECT pg_sleep(0.1)",
                    "SET statement_timeout = 0", "BEGIN; SELECT 1/0"]))
                time.sleep(chance.random() / 10)

    def _upset(self, kill_workers: bool) -> None:
        server, chance = self.server, self.chance

        def kill_pooler() -> None:
            for pid in self.pooler.pids():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

        upsets: dict[str, Callable[[], None]] = {
            "policy change": lambda: server.sql(
                f"ALTER ROLE apps SET statement_timeout = '{chance.randint(60, 90)}s';"
                f"ALTER ROLE queued SET pool_manager.max_active = {chance.randint(1, 3)}"),
            "reload": server.reload,
            "monitoring": lambda: server.sql(
                "SELECT pool_manager.report(), pool_manager.metrics()"),
            "client killed": lambda: server.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'rogue'"),
            "pooler killed": kill_pooler,
        }
        if kill_workers:
            upsets["workers killed"] = lambda: server.sql(
                f"SELECT pg_terminate_backend(pid) FROM ({WORKERS}) AS workers")
        while self._running():
            for name in chance.sample(list(upsets), len(upsets)):
                upsets[name]()
                self.outcome.upsets[name] += 1
                time.sleep(chance.random() / 2)
        if not kill_workers:
            worker = server.value("SELECT worker_pid FROM pool_manager.status")
            status = Path(f"/proc/{worker}/status").read_text()
            self.outcome.worker_kilobytes.append(int(status.split("RssAnon:")[1].split()[0]))
