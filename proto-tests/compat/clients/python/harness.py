"""The arguments that every check gets: Levee's port, and `plain` or `cluster`."""

import signal
import sys

URL = f"redis://127.0.0.1:{sys.argv[1]}"
IS_CLUSTER = sys.argv[2] == "cluster"
PATIENCE_SECONDS = 60

# A hang ends the process, and so fails the check.
signal.alarm(PATIENCE_SECONDS)
