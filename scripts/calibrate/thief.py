"""Runs a command while taking a share of one core from it, at a priority that needs root.

Usage: thief.py CORE SHARE COMMAND...
"""

import os
import subprocess
import sys
import time

PERIOD_SECONDS = 0.01

core, share = int(sys.argv[1]), float(sys.argv[2])
command = subprocess.Popen(sys.argv[3:])
os.sched_setaffinity(0, [core])
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
while command.poll() is None:
    began = time.monotonic()
    while time.monotonic() < began + share * PERIOD_SECONDS:
        pass
    time.sleep((1 - share) * PERIOD_SECONDS)
sys.exit(command.returncode)
