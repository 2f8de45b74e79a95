"""What the demo shows. Each scene waits for the result it speaks of, and fails without it."""

from typing import Callable

import psycopg

from demo.pooling import carry, pool
from demo.stage import MAX_CONNECTIONS, SHOP_CLIENTS, Stage

VICTIMS = 3


def watch(stage: Stage) -> None:
    stage.say(f"A client locks a table and goes silent. {VICTIMS} checkouts pile up behind it.")
    stage.connect("careless").execute("BEGIN; LOCK TABLE orders")
    for order in range(VICTIMS):
        stage.connect("checkout").pgconn.send_query(b"INSERT INTO orders VALUES (%d)" % order)
    stage.wait(f"""SELECT true FROM pool_manager.idle_in_transaction
                   WHERE blocked_sessions = {VICTIMS} AND idle_for > '1s'""")
    stage.show("""
        SELECT rolname, total, active, idle, idle_in_transaction
        FROM pool_manager.connections WHERE rolname <> 'postgres' ORDER BY total DESC""")
    stage.show_row("""
        SELECT pid, rolname, idle_for, blocked_sessions, severity, reason, query
        FROM pool_manager.idle_in_transaction WHERE blocked_sessions > 0""")


def enforce(stage: Stage) -> None:
    stage.say("A baseline also binds the sessions that are already open.")
    stage.show("""
        SELECT * FROM pool_manager.set_baseline('careless', 'application',
            statement_timeout => '1s', lock_timeout => '500ms',
            idle_in_transaction_session_timeout => '2s')""")
    stage.wait(f"SELECT count(*) = {VICTIMS} FROM orders")
    stage.say(f"The silent transaction was ended, and all {VICTIMS} checkouts went through. "
              "Now the client sends SET statement_timeout = 0, then a 30-second query.")
    with stage.connect("careless") as client:
        client.execute("SET statement_timeout = 0")
        try:
            client.execute("SELECT pg_sleep(30)")
        except psycopg.errors.QueryCanceled as error:
            stage.show_error(error)
        else:
            raise AssertionError("the query outlived the baseline")
    stage.show("""
        SELECT action, rule, pid, age
        FROM pool_manager.events WHERE rolname = 'careless' ORDER BY at""")


def reserve(stage: Stage) -> None:
    stage.say("The health check gets two slots of its own, without a restart.")
    stage.show("ALTER ROLE health_check SET pool_manager.reserved_slots = 2")
    leaked = []
    try:
        for _ in range(MAX_CONNECTIONS):
            leaked.append(stage.connect("careless"))
    except psycopg.OperationalError as error:
        stage.say(f"The careless client leaks {len(leaked)} connections, and is then refused.")
        stage.show_error(error)
    with stage.connect("health_check"):
        stage.say("The health check still gets in.")
        stage.show("""
            SELECT rolname, reserved, in_use, refused
            FROM pool_manager.slots WHERE rolname <> 'postgres' ORDER BY in_use DESC""")
    for connection in leaked:
        connection.close()


def recommend(stage: Stage) -> None:
    stage.say(f"The shop holds {SHOP_CLIENTS} connections. How many does it need, if it runs as "
              "two instances?")
    stage.wait("""SELECT confidence <> 'insufficient data'
                  FROM pool_manager.recommend_pool_size('shop')""")
    stage.show_row("""
        SELECT total, per_instance, confidence, reason
        FROM pool_manager.recommend_pool_size('shop', instances => 2)""")


SCENES: list[tuple[str, Callable[[Stage], None]]] = [
    ("Watch: find the session that holds the others up", watch),
    ("Enforce: hold a role to its timeouts", enforce),
    ("Reserve: keep slots free for those who must get in", reserve),
    ("Recommend: size a pool from its measured load", recommend),
    ("Pool: let the server run PgBouncer", pool),
    ("Carry: keep each client's settings its own", carry),
]
