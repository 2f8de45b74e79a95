"""The loads on which pool sizes are measured, as pgbench scripts over `pgbench -i -s 10`."""

from dataclasses import dataclass
from pathlib import Path

SCALE = 10

PICK = f"""\\set aid random(1, {100000 * SCALE})
\\set delta random(-5000, 5000)
"""
READ = "SELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n"
WRITE = "UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;\n"
HOT_ROW = "UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = 1;\n"
COMPUTE = "SELECT sum(g) FROM generate_series(1, 20000) g;\n"


def transaction(*statements: str) -> str:
    return "BEGIN;\n" + "".join(statements) + "COMMIT;\n"


def client_work(milliseconds: int) -> str:
    return f"\\sleep {milliseconds} ms\n"


@dataclass(frozen=True)
class Client:
    """One pool's traffic. Without a rate, its connections always have work."""

    name: str
    script: str
    rate: int | None = None
    settings: tuple[str, ...] = ()  # of its role

    def pgbench_arguments(self, directory: Path) -> list[str]:
        """Write the script into `directory` and return the options that run it."""
        path = directory / f"{self.name}.sql"
        path.write_text(PICK + self.script)
        return ["-n", "-f", str(path)] + (["-R", str(self.rate)] if self.rate else [])


@dataclass(frozen=True)
class Load:
    """The pool being sized, the sizes worth trying, and another role's pool beside it."""

    client: Client
    sweep: tuple[int, ...]
    neighbour: Client | None = None
    neighbour_size: int = 8

    @property
    def name(self) -> str:
        return self.client.name


FEW = (1, 2, 3, 4, 8, 16, 32)
MANY = (10, 20, 40, 60, 80, 120, 160, 240)

LOADS = (
    Load(Client("cpu", COMPUTE), FEW),
    Load(Client("commit", transaction(WRITE, READ)), (2, 4, 6, 8, 12, 16, 32, 64)),
    Load(Client("lock", transaction(WRITE, HOT_ROW)), FEW),
    Load(Client("client_time", transaction(READ, client_work(10), READ)), MANY),
    Load(
        Client("bursty", transaction(READ, client_work(5), READ), rate=2000),
        (4, 8, 10, 12, 16, 32),
    ),
    Load(
        Client("two_roles", transaction(READ, client_work(5), READ)),
        (10, 20, 30, 40, 60, 80, 160),
        neighbour=Client("reports", COMPUTE, rate=200),
    ),
)

# Further loads, for sizing alone.
TPCB = transaction(
    WRITE, READ, "UPDATE pgbench_tellers SET tbalance = tbalance + 1 WHERE tid = :aid % 100 + 1;\n",
    f"UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = :aid % {SCALE} + 1;\n")
# Every flush takes 3 ms longer, and is shared by all who commit meanwhile, as on a slow disk.
SLOW_DISK = ("commit_delay = 3000", "commit_siblings = 0")
FURTHER_LOADS = (
    Load(Client("lookup", READ), FEW),
    Load(Client("tpcb", TPCB), (2, 3, 4, 6, 8, 16, 32)),
    Load(Client("slow_disk", WRITE, settings=SLOW_DISK), (20, 40, 60, 80, 120, 160, 240, 320)),
    Load(Client("sleep", "SELECT pg_sleep(0.01), sum(g) FROM generate_series(1, 4000) g;\n"), MANY),
)
