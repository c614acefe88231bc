"""The `hoplab` command. Each verb imports what it needs when it runs, to keep `--help` quick."""

import atexit
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from hoplab import __version__
from hoplab.cli import (
    access,
    artifacts,
    bundles,
    devices,
    diagnostics,
    experiments,
    hands_on,
    join,
    maintenance,
    records,
    replay,
    report,
    run,
    servers,
    sharing,
)
from hoplab.cli.help import CommandGroup
from hoplab.errors import HoplabError, full_disk
from hoplab.util import environment

app = typer.Typer(
    cls=CommandGroup,
    help="Runs multi-hop wireless experiments, and proves that the topology held.",
    epilog="`hoplab COMMAND --help` has its options and an example.\n\n"
    "Exit status: 0 success; 1 the run failed, was invalid or missed an expectation, "
    "or a bundle does not verify; 2 bad input.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for verb in (
    experiments.init,
    experiments.validate,
    experiments.plan,
    run.run,
    run.follow,
    run.resume,
    replay.replay,
    run.up,
    hands_on.shell,
    hands_on.capture,
    hands_on.measure,
    records.runs,
    records.tag,
    records.note,
    records.show,
    artifacts.logs,
    artifacts.files,
    replay.compare,
    report.report,
    bundles.export,
    bundles.verify,
    records.nodes,
    records.cancel,
    diagnostics.doctor,
    diagnostics.survey,
    diagnostics.selftest,
    devices.profile,
    devices.advise,
    servers.lab,
    servers.serve,
    maintenance.backup,
    maintenance.restore,
    maintenance.delete,
    access.whoami,
    access.audit,
    experiments.schema,
):
    app.command()(verb)
app.command("import")(bundles.take_in)
app.command("exec")(hands_on.execute)
app.command("continue")(hands_on.go_on)
app.add_typer(hands_on.links, name="link")
app.add_typer(access.users, name="user")
app.add_typer(access.tokens, name="token")
sharing.nodes.command()(join.join)
app.add_typer(sharing.nodes, name="node")
app.add_typer(sharing.reservations, name="reservation")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hoplab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # Loading modules makes many objects and no garbage.
    gc.set_threshold(50_000)
    # Nor is there any need to look for garbage on the way out.
    atexit.register(gc.freeze)
    environment.ignore_plot_backend()
    environment.keep_numpy_to_one_thread()
    # SIGINT too: a shell starts background commands with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="hoplab")
    except HoplabError as error:
        print(error.for_terminal(), file=sys.stderr)
        sys.exit(error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        if not (full := full_disk(error)):
            raise
        print(full.for_terminal(), file=sys.stderr)
        sys.exit(1)
