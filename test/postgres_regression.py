"""Runs the regression suite in the given folder of a PostgreSQL build, with the library preloaded
and a baseline enforced on the role that runs it."""

import subprocess
import sys
from pathlib import Path

from harness import Server, program
from harness.process import unprivileged

suite = Path(sys.argv[1])
with Server({"max_prepared_transactions": 2}) as server:
    server.sql("ALTER ROLE postgres SET pool_manager.baseline = 'enforce';"
               "ALTER ROLE postgres SET pool_manager.transaction_timeout = '1h'")
    server.close_admin()
    status = subprocess.run(unprivileged(
        "env", f"--chdir={server.directory}", suite / "pg_regress", f"--inputdir={suite}",
        f"--dlpath={suite}", f"--bindir={program('psql').parent}", "--user=postgres",
        f"--host={server.directory}", f"--port={server.port}",
        f"--schedule={suite / 'parallel_schedule'}")).returncode
    if status:
        print((server.directory / "regression.diffs").read_text())
    server.check_log()
sys.exit(status)
