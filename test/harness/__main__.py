"""`python3 -m harness COMMAND...` runs a command beside a throwaway server."""

import os
import signal
import subprocess
import sys

from harness import Server, program

with Server() as server:
    server.sql("CREATE EXTENSION pool_manager")
    path = f"{program('psql').parent}:{os.environ['PATH']}"
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the command's to handle
    status = subprocess.call(sys.argv[1:], env={**server.environment(), "PATH": path})
    server.stop()
    server.check_log()
sys.exit(status)
