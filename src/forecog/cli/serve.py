"""`forecog serve`."""

from __future__ import annotations

import signal
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from forecog.cli.console import show, tell
from forecog.cli.tables import TableOptions


def serve(
    model: Path | None = None,
    /,
    *,
    port: int = 8765,
    open_browser: Annotated[bool, Parameter(name="--open")] = False,
    reading: TableOptions = TableOptions(),
) -> None:
    """Open a model as a local prognosis page, with the same forecasts as JSON.

    Parameters
    ----------
    model
        A file from `forecog train`, or a formula. Without one, a demo model is fitted to synthetic people.
    port
        The port on 127.0.0.1, which only this computer can reach. 0 takes any free port.
    open_browser
        Show the page in your browser.
    """
    import webbrowser

    from forecog.model import load_model
    from forecog.web import DEMO_VISITS, Server, create_app, demo_model

    with Server(port) as server:
        if model is None:
            tell("No model was given, so this is a demo, fitted to synthetic people.")
            app = create_app(demo_model(), reading=asdict(reading), example=DEMO_VISITS)
        else:
            app = create_app(load_model(model), reading=asdict(reading))
        # Leaving by the ordinary way removes the files of a scan that is still being measured.
        for stopping in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
            if signal.getsignal(signal.Signals[stopping]) is signal.SIG_DFL:
                signal.signal(signal.Signals[stopping], lambda *_: sys.exit())
        show(server.url)
        sys.stdout.flush()
        tell("Open that address in a browser. Ctrl-C stops the page.")
        if open_browser:
            webbrowser.open(server.url)
        server.run(app)
