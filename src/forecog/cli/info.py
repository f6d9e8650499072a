"""`forecog info`."""

from __future__ import annotations

import platform
import textwrap
from pathlib import Path

from forecog import __version__
from forecog.cli.console import show

_MAIN_MODELS = ("ensemble", "cox", "boosting", "span-aed", "ktmnet")


def info(model: Path | None = None, /) -> None:
    """Describe a saved model or, given none, this installation and the models that it offers.

    Parameters
    ----------
    model
        A file from `forecog train`, or a formula.
    """
    if model is not None:
        from forecog.model import load_model

        show(load_model(model).card)
        return

    from importlib.metadata import distributions

    from forecog.learners import VARIANTS, make_learner
    from forecog.workers import available_cpus, available_memory

    installed = {each.name.lower().replace("_", "-") for each in distributions()}
    extras = {"cluster": "distributed" in installed, "cuda": any(name.startswith("jax-cuda") for name in installed)}
    show(f"forecog {__version__} on Python {platform.python_version()}")
    show(f"{available_cpus()} CPUs and {available_memory() / 2**30:.1f} GB of memory to use")
    show(f"Extras: {', '.join(name if present else f'no {name}' for name, present in extras.items())}\n")
    show("Models to choose between, with the tasks that each can do:")
    for name in _MAIN_MODELS:
        show(f"  {name:<10} {VARIANTS[name].summary} ({', '.join(make_learner(name).abilities().tasks)})")
    others = {name: variant for name, variant in VARIANTS.items() if name not in _MAIN_MODELS}
    comparators = [name for name, variant in others.items() if not variant.is_ablation]
    ablations = [name for name, variant in others.items() if variant.is_ablation]
    for heading, names in (("Comparators", comparators), ("The papers' ablations, for `forecog reproduce`", ablations)):
        listing = textwrap.fill(
            ", ".join(names), 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
        show(f"\n{heading}:\n{listing}")
