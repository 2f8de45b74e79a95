"""Versions agree, and every released version updates to exactly what a fresh install gives."""

import json
import re
import uuid
from pathlib import Path

import psycopg
import pytest

from harness.process import pg_config

TOP = Path(__file__).parents[2]
VERSION = re.search(r"default_version = '(.*)'", (TOP / "pool_manager.control").read_text())[1]
CHANGELOG = re.findall(r"^pool-manager \((.*)\) (\S+);", (TOP / "debian/changelog").read_text(),
                       flags=re.MULTILINE)

DEFINITIONS = """
    SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
           pg_get_functiondef(p.oid), p.proacl::text, pg_get_viewdef(c.oid), c.relacl::text,
           c.reloptions::text,
           (SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', '
                              ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = coalesce(c.oid, t.typrelid) AND NOT attisdropped)
    FROM pg_depend
    LEFT JOIN pg_proc p ON classid = 'pg_proc'::regclass AND p.oid = objid AND prokind <> 'a'
    LEFT JOIN pg_class c ON classid = 'pg_class'::regclass AND c.oid = objid
    LEFT JOIN pg_type t ON classid = 'pg_type'::regclass AND t.oid = objid
    WHERE deptype = 'e'
      AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pool_manager')
"""


def installed(versions):
    return Path(pg_config("--sharedir")) / "extension" / f"pool_manager--{versions}.sql"


@pytest.fixture
def install_script():
    """Adds scripts to the installation for the length of a test."""
    paths = []

    def install(versions, text):
        paths.append(installed(versions))
        paths[-1].write_text(text)

    yield install
    for path in paths:
        path.unlink()


def differences_after_update(server, version):
    fresh = set(server.rows(DEFINITIONS))
    with server.admin.transaction(force_rollback=True):
        server.sql("DROP EXTENSION pool_manager CASCADE")
        server.sql("CREATE EXTENSION pool_manager VERSION %s", [version])
        server.sql("ALTER EXTENSION pool_manager UPDATE")
        return {row[0] for row in fresh ^ set(server.rows(DEFINITIONS))}


def test_every_file_names_the_same_version():
    meta = json.loads((TOP / "META.json").read_text())
    assert meta["version"] == meta["provides"]["pool_manager"]["version"] == VERSION
    assert CHANGELOG[0][0] == VERSION
    assert re.search(r"^## (\S+)", (TOP / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == VERSION


def test_every_released_version_updates_to_this_one(server, install_script):
    released = [version for version, suite in CHANGELOG if suite != "UNRELEASED"]
    kept = {path.stem: path.read_text() for path in TOP.glob("sql/released/*.sql")}
    assert sorted(kept) == sorted(released), "sql/released/ keeps each release's install script"
    for version, script in kept.items():
        if version == VERSION:
            assert script == installed(VERSION).read_text(), "changed SQL needs a new version"
        else:
            install_script(version, script)
            assert not differences_after_update(server, version)


def test_a_missing_or_incomplete_update_script_is_noticed(server, install_script):
    old = f"old{uuid.uuid4().hex}"
    install_script(old, installed(VERSION).read_text() + "GRANT UPDATE ON sessions TO PUBLIC;")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="has no update path"):
        differences_after_update(server, old)
    install_script(f"{old}--{VERSION}", "")
    assert differences_after_update(server, old) == {"view pool_manager.sessions"}
    installed(f"{old}--{VERSION}").write_text("REVOKE UPDATE ON sessions FROM PUBLIC;")
    assert not differences_after_update(server, old)
