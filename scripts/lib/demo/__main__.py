"""Plays the scenes in order."""

import sys

from demo.scenes import SCENES
from demo.stage import Stage

try:
    with Stage() as stage:
        for number, (title, scene) in enumerate(SCENES, start=1):
            stage.heading(f"{number}. {title}")
            scene(stage)
        stage.server.check_log()
except KeyboardInterrupt:
    sys.exit(130)
print("The server and its files have been removed.")
