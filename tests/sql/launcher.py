"""Runs a command within a time limit, and prints its seconds and its peak memory in bytes.

Linux counts a parent's memory towards its child's peak, so the parent has to be as small as this one.
"""

import resource
import signal
import subprocess
import sys
import time

start = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
# A wait with a timeout would poll, and so add to the time.
signal.signal(signal.SIGALRM, lambda *_: child.kill())
signal.alarm(int(sys.argv[1]))
status = child.wait()
seconds = time.perf_counter() - start
if status != 0:
    sys.exit(f"The command ended with status {status} after {seconds:.0f} s.")
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(seconds, peak if sys.platform == "darwin" else peak * 1024)
