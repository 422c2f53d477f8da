"""The command line: thin commands that import what they need only when they run."""

import atexit
import gc
import sys

import cyclopts

import hedgerow
from hedgerow.cli import curve, dynamics, exploit, infer, listing, report, reproduce, run, solve, sweep
from hedgerow.errors import InputError, SolverError, printable

app = cyclopts.App(
    name="hedgerow",
    help=hedgerow.__doc__,
    version=hedgerow.__version__,
    default_parameter=cyclopts.Parameter(negative=()),
    help_format="markdown",
)
app.command(run.run)
app.command(solve.solve)
app.command(exploit.exploit)
app.command(dynamics.dynamics)
app.command(sweep.sweep)
app.command(infer.infer)
app.command(infer.what_if)
app.command(curve.curve)
app.command(report.report)
app.command(reproduce.reproduce)
app.command(listing.listing, name="list")


def _fail(message: object, code: int) -> None:
    print(f"hedgerow: {printable(message)}", file=sys.stderr)
    sys.exit(code)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        # Imports and compilation make millions of lasting objects, which the collector would go over again and again.
        gc.set_threshold(200_000)
    # Collecting Numba's objects on the way out would add a noticeable wait to every command and every Ctrl-C.
    atexit.register(gc.freeze)
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
    except cyclopts.CycloptsError as error:
        error.verbose = False
        _fail(error, 2)
    except (InputError, OSError) as error:
        _fail(error, 2)
    except MemoryError:
        _fail("out of memory; use fewer players, actions or runs", 2)
    except SolverError as error:
        _fail(error, 1)
    except KeyboardInterrupt:
        _fail("interrupted", 130)
