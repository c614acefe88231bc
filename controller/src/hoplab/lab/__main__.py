"""Starts the lab's process. Every command waits for this, and for its end."""

import gc
import os

from hoplab.util import environment

environment.keep_numpy_to_one_thread()
# Collecting while the libraries load finds nothing and takes a fifth of the time.
gc.disable()
from hoplab.lab.daemon import main  # noqa: E402

gc.freeze()
gc.enable()
main()
# Everything is closed. Taking the modules apart would only take time.
os._exit(0)
