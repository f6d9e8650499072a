"""The `forecog` command, and how errors become exit codes."""

from __future__ import annotations

import gc
import os
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from forecog import __version__
from forecog.cli.console import ExitCode, tell
from forecog.cli.paths import protect_inputs
from forecog.errors import ForecogError, InputError
from forecog.workers import share_freed_memory, stay_within_grant

# Each is the function of the same name in the module of the same name, imported only when it is called.
COMMANDS = {
    "demo": "Try everything on a synthetic cohort.",
    "simulate": "Write a synthetic cohort in the ADNIMERGE layout.",
    "check": "Say what forecog makes of a cohort table.",
    "evaluate": "Cross-validate models and write a report.",
    "export": "Write each fold's training table and questions, for R or another tool.",
    "train": "Fit a model on a whole cohort and save it.",
    "predict": "Forecast people with a saved model.",
    "validate": "Test a saved model on another cohort.",
    "pool": "Combine one model's validations in several cohorts.",
    "update": "Recalibrate a saved model for another cohort.",
    "publish": "Write a cox model as a formula and a calculator.",
    "reproduce": "Run every experiment of a paper on your own data.",
    "trial": "Plan a trial from a run's forecasts.",
    "mri": "Turn raw T1 scans into model inputs.",
    "benchmark": "Show how well the MRI measures separate your patients from your controls.",
    "radiomics": "Measure shape and texture in each region of a mask.",
    "serve": "Open a model as a local prognosis page.",
    "info": "Describe a saved model, or this installation.",
}

# Importing and compiling make objects that last. At Python's usual 700, searching them takes a sixth of that time.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = App(
    name="forecog",
    help="Forecast Alzheimer's progression from cohort tables and raw T1 MRI. For research, not for care.",
    version=__version__,
    default_parameter=Parameter(negative=(), consume_multiple=True),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for position, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"forecog.cli.{name}:{name}", name=name, help=summary, sort_key=position)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code."""
    try:
        command, given, _ = app.parse_args(arguments, exit_on_error=False)
        protect_inputs(given.arguments)
        return command(*given.args, **given.kwargs) or ExitCode.DONE
    except CycloptsError:
        return ExitCode.BAD_INPUT
    except ForecogError as error:
        tell(f"Error: {error}")
        return ExitCode.BAD_INPUT if isinstance(error, InputError) else ExitCode.FAILED
    except KeyboardInterrupt:
        tell("Stopped. Finished work is kept, and the same command resumes it.")
        return ExitCode.INTERRUPTED


def main() -> NoReturn:
    stay_within_grant()
    share_freed_memory()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os._exit(ExitCode.FAILED)
    if code == ExitCode.INTERRUPTED and sum(not thread.daemon for thread in threading.enumerate()) > 1:
        os._exit(code)  # An ordinary exit would wait for the threads that are still fitting.
    gc.freeze()  # Python would search every imported library for garbage on its way out.
    sys.exit(code)
