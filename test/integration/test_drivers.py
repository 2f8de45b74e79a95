"""Each driver gets the documented SQLSTATE, and its pool recovers."""

import asyncio
from pathlib import Path

import asyncpg
import psycopg
import pytest

from harness.process import run

CLASS_PATH = ":".join(f"/usr/share/java/{jar}.jar"
                      for jar in ("postgresql", "HikariCP", "slf4j-api", "slf4j-nop"))
SLEEP = "SELECT pg_sleep(60)"

# The rule, the statement that breaks it, and the SQLSTATE.
BREACHES = [
    ("statement_timeout", SLEEP, "57014"),
    ("lock_timeout", "SELECT pg_advisory_lock(1)", "55P03"),
    ("transaction_timeout", SLEEP, "25P04"),
    ("idle_in_transaction_session_timeout", None, "25P03"),
]


@pytest.fixture(params=BREACHES, ids=lambda breach: breach[0])
def breach(request, server, enforced):
    """A role, the statement that breaks its rule (None for falling silent), and the SQLSTATE."""
    rule, statement, sqlstate = request.param
    holder = server.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    yield enforced(**{rule: "400ms"}), statement, sqlstate
    holder.execute("SELECT pg_advisory_unlock(1)")


@pytest.fixture
def full(server, role):
    """A role that holds all the slots it may."""
    app = role(settings={"pool_manager.max_slots": 1})
    with server.connect(app):
        yield app


def test_psql(server, breach):
    app, statement, sqlstate = breach
    script = "BEGIN;\n" + (f"{statement};" if statement else "\\! sleep 0.8\nSELECT pg_sleep(1);")
    assert sqlstate in server.run("psql", "-X", "-v", "VERBOSITY=verbose", stdin=script, user=app,
                                  check=False).stderr


def test_psycopg(server, breach):
    app, statement, sqlstate = breach
    session = server.connect(app, autocommit=False)
    session.execute("SELECT 1")
    if not statement:
        server.sql("SELECT pg_sleep(0.8)")
    with pytest.raises(psycopg.Error) as error:
        session.execute(statement or SLEEP)
    if error.value.sqlstate is None:  # early releases keep only the text of any FATAL error
        assert session.broken and f'Role "{app}" has' in str(error.value)
    else:
        assert error.value.sqlstate == sqlstate


def test_asyncpg_and_its_pool(server, breach):
    app, statement, sqlstate = breach

    async def scenario():
        async with asyncpg.create_pool(host=server.host, port=server.port, user=app,
                                       database="postgres", min_size=1, max_size=1) as pool:
            session = await pool.acquire()
            await session.execute("BEGIN")
            if not statement:
                # Blocks the event loop, which would otherwise see only that the socket closed.
                server.sql("SELECT pg_sleep(0.8)")
            with pytest.raises(asyncpg.PostgresError) as error:
                await session.fetch(statement or SLEEP)
            await pool.release(session)
            assert await pool.fetchval("SELECT 1") == 1
            # It reports a FATAL error as a lost connection.
            assert error.value.sqlstate in (sqlstate, "08003" if sqlstate[:2] == "25" else None)

    asyncio.run(scenario())


def test_asyncpg_is_told_of_a_refused_login(server, full):
    with pytest.raises(asyncpg.TooManyConnectionsError, match="max_slots"):
        asyncio.run(asyncpg.connect(host=server.host, port=server.port, user=full,
                                    database="postgres"))


def test_jdbc_and_hikari(server, enforced, full):
    holder = server.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    cases = [argument for rule, statement, _ in BREACHES
             for argument in (enforced(**{rule: "400ms"}), statement or "")]
    output = run("java", "-cp", CLASS_PATH, Path(__file__).parent / "java" / "Breaches.java",
                 f"jdbc:postgresql://{server.host}:{server.port}/postgres", full, *cases).stdout
    assert output.splitlines() \
        == ["53300"] + [f"{sqlstate} recovered" for _, _, sqlstate in BREACHES]
