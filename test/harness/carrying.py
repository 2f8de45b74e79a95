"""A PgBouncer run by someone else, with the lines that the manual gives for carrying settings."""

from typing import Mapping, Optional

from harness.pgbouncer import PgBouncer
from harness.server import Server

CARRIERS = [f"pool_manager.carried_{number}" for number in range(1, 17)]


def carrying_pgbouncer(server: Server, settings: Optional[Mapping[str, object]] = None, *,
                       declared: bool = True) -> PgBouncer:
    """Not yet started. Unless `declared`, it lacks the connect_query."""
    declaration = "connect_query='SET pool_manager.settings_follow = on'" if declared else ""
    tracked = ", ".join(["IntervalStyle", *CARRIERS])
    return PgBouncer(
        server, {"track_extra_parameters": tracked, **(settings or {})},
        sections=f"postgres = host={server.host} port={server.port} {declaration}")
