"""Settings that libraries take from the environment.

Only hoplab's own processes call these. A program that imports hoplab keeps its environment.
"""

import os


def ignore_libpq_settings() -> None:
    """Such as PGSSLMODE or PGSERVICE. They are for the user's databases, not the private one."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]


def ignore_plot_backend() -> None:
    """A notebook names a backend of its own, and Matplotlib does not load without it."""
    os.environ.pop("MPLBACKEND", None)


def keep_numpy_to_one_thread() -> None:
    """Before it loads. Its threads would spin beside the nodes, and nothing multiplies matrices."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
