"""The manual's examples run, and it leaves nothing out."""

import re
from pathlib import Path

import pytest

from harness import free_port, pgbouncer_path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ROLES = ("app", "reports", "health", "backup", "migrator")

OBJECTS = """
    SELECT o.type, o.identity, obj_description(d.objid, d.classid::regclass::text) AS comment
    FROM pg_depend d, pg_identify_object(d.classid, d.objid, 0) o
    WHERE d.deptype = 'e' AND o.type <> 'type'
      AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pool_manager')"""


def examples(page):
    return re.findall(r"^```sql\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", filter(examples, PAGES), ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(make_server, page):
    server = make_server({"pool_manager.pooler_path": pgbouncer_path("new")})
    server.sql("; ".join(f"CREATE ROLE {name} LOGIN" for name in ROLES))
    script = "".join(examples(page)).replace("6432", str(free_port()))
    if "CREATE EXTENSION" in script:
        server.sql("DROP EXTENSION pool_manager")
    server.psql(script)


def test_every_object_has_a_comment(server):
    objects = server.records(OBJECTS)
    assert len(objects) > 50
    assert [row["identity"] for row in objects if not row["comment"]] == []


def test_the_reference_has_every_setting_view_and_function(server):
    public = {re.match(r"pool_manager\.\"?(\w+)", row["identity"])[1]
              for row in server.records(OBJECTS) if not row["comment"].startswith("Internal")}
    settings = set(server.column("SELECT name FROM pg_settings WHERE name LIKE 'pool_manager.%'"))
    listed = set(re.findall(r"`([\w.]+)[`(]", " ".join(
        re.findall(r"^\| (`.*?) \|", (ROOT / "docs/reference.md").read_text(), re.MULTILINE))))
    assert listed == public | settings


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES
             for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(links) > 20
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
