"""Installing changes nothing, and says what is missing."""

import psycopg
import pytest


def test_without_the_preload_the_error_says_what_to_do(make_server):
    server = make_server(preload=False)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as error:
        server.sql("CREATE EXTENSION pool_manager")
    assert "shared_preload_libraries" in error.value.diag.message_hint
    assert server.value("SELECT to_regnamespace('pool_manager')") is None


def test_views_in_any_database_show_the_whole_server(server, role):
    app = role()
    session = server.connect(app)
    server.sql("CREATE DATABASE elsewhere TEMPLATE template0 ENCODING 'LATIN1'")
    try:
        session.execute("SELECT 'снег'")
        server.sql("CREATE EXTENSION pool_manager", dbname="elsewhere")
        assert server.value("SELECT datname FROM pool_manager.sessions WHERE rolname = %s", [app],
                            dbname="elsewhere") == "postgres"
        latin = server.connect(dbname="elsewhere")
        latin.execute("SELECT 'café'")
        assert server.value("SELECT query FROM pool_manager.sessions WHERE pid = %s",
                            [latin.info.backend_pid]) == "SELECT 'caf?'"
    finally:
        server.sql("DROP DATABASE elsewhere WITH (FORCE)")


def test_a_schema_prepared_by_an_ordinary_role_is_refused(server, role):
    server.sql("CREATE DATABASE trap")
    try:
        server.sql(f"CREATE SCHEMA pool_manager AUTHORIZATION {role()}", dbname="trap")
        with pytest.raises(psycopg.Error, match="not a superuser"):
            server.sql("CREATE EXTENSION pool_manager", dbname="trap")
    finally:
        server.sql("DROP DATABASE trap WITH (FORCE)")


def test_a_role_without_policy_keeps_its_own_settings(server, role):
    session = server.connect(role(statement_timeout="1min"))
    session.execute("SET statement_timeout = 0")
    assert session.execute("SHOW statement_timeout").fetchone() == ("0",)
