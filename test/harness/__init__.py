"""Throwaway PostgreSQL servers, poolers and clients for the tests, benchmarks and demo."""

from harness.client import Connection, Endpoint
from harness.pgbouncer import PGBOUNCERS, PgBouncer, pgbouncer_path
from harness.process import free_port, major_version, program
from harness.server import Server
from harness.wait import wait_for
from harness.wire import WireClient, WireError

__all__ = [
    "PGBOUNCERS", "Connection", "Endpoint", "PgBouncer", "Server", "WireClient", "WireError",
    "free_port", "major_version", "pgbouncer_path", "program", "wait_for",
]
