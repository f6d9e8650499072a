"""Running the templates that hold a report's sentences.

A template is plain text, in which line breaks and indentation mean nothing. It builds a report's blocks in order:

    {{ heading("Case mix") }}

    {% call paragraph() %} A paragraph. {% endcall %}

    {% call note("The lead.", "caution") %} Its text. {{ bullet }} A detail. {{ bullet }} Another. {% endcall %}

    {% call(it) show(figure_or_table) %} What this run found. {{ how_to_read }} The rest of the caption. {% endcall %}

In a caption, `it` holds the `facts` of the figure or table, so the sentences quote the numbers that it shows. Inside a
sentence, `{% call(item) each(items) %}...{% endcall %}` lists a phrase for each item, with commas and "and". The
functions of `wording` are filters. Nothing is escaped here: the page's own template does that.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from forecog import __version__
from forecog.evaluation.comparisons import CHANCE_LEVEL, LEVEL
from forecog.report import wording
from forecog.report.document import Block, Figure, Heading, Note, Table, Text, Tone
from forecog.stats import ASSUMED_EXCESS_MORTALITY
from forecog.tasks import AS_PUBLISHED, ONSET_MIDWAY, Observation

if TYPE_CHECKING:
    import jinja2

Body = Callable[..., str]
"""What lies between `call` and `endcall`. Jinja passes it as `caller`."""

_SEPARATOR = "\N{RECORD SEPARATOR}"
_FILTERS = (
    wording.capital,
    wording.count,
    wording.listed,
    wording.number,
    wording.p_value,
    wording.percent,
    wording.plural,
    wording.quoted,
    wording.share,
    wording.when,
)


def write(template: str, **facts: Any) -> list[Block]:
    """Run a template, and return the blocks that it builds.

    Parameters
    ----------
    template
        Its path under `templates/`, without the ending `.jinja`.
    **facts
        The names that it may use.
    """
    draft = _Draft()
    builders = {"heading": draft.heading, "paragraph": draft.paragraph, "note": draft.note, "show": draft.show}
    stray = _environment().get_template(f"{template}.jinja").render(facts | builders).strip()
    assert not stray, f"{template} has text that is in no block: {stray}"
    return draft.finished()


def phrase(name: str, *arguments: Any) -> str:
    """The text of a macro, given its `arguments`. "phrases.title" names `title` in `templates/phrases.jinja`."""
    template, macro = name.split(".")
    macros = _environment().get_template(f"{template}.jinja").module
    return _on_one_line(getattr(macros, macro)(*arguments))


class _Draft:
    """The blocks that a template has built so far. Each method returns the nothing that Jinja is to print."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []

    def heading(self, text: str) -> str:
        self._blocks.append(Heading(text))
        return ""

    def paragraph(self, caller: Body) -> str:
        if text := _on_one_line(caller()):
            self._blocks.append(Text(text))
        return ""

    def note(self, lead: str, tone: Tone = "neutral", *, prominent: bool = False, caller: Body = str) -> str:
        text, *details = map(_on_one_line, caller().split(_SEPARATOR))
        self._blocks.append(Note(_on_one_line(lead), text, tone, list(filter(None, details)), prominent))
        return ""

    def show(self, block: Block | None, caller: Body | None = None) -> str:
        if isinstance(block, Figure | Table) and caller:
            finding, _, caption = caller(SimpleNamespace(**block.facts)).rpartition(_SEPARATOR)
            block = replace(block, finding=_on_one_line(finding), caption=_on_one_line(caption))
        if block is not None:
            self._blocks.append(block)
        return ""

    def finished(self) -> list[Block]:
        """The blocks, less any heading that has nothing under it."""
        following = [*self._blocks[1:], None]
        return [
            block
            for block, after in zip(self._blocks, following, strict=False)
            if not (isinstance(block, Heading) and isinstance(after, Heading | None))
        ]


def _each(items: Iterable[Any], *, caller: Body, most: int = 12) -> str:
    return wording.listed((_on_one_line(caller(item)) for item in items), most=most)


def _on_one_line(text: str) -> str:
    return re.sub(r"[ \n]+", " ", text).strip(" ")


def make_environment(**options: Any) -> jinja2.Environment:
    """A Jinja environment with these `options`, for the files in `templates/`.

    Compiling the templates takes nearly as long as the rest of a report, so they are kept in the user's cache folder.
    """
    import jinja2
    from platformdirs import user_cache_path

    class Cache(jinja2.FileSystemBytecodeCache):
        """A folder that cannot be read or written only costs time."""

        def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
            with suppress(OSError):
                super().load_bytecode(bucket)

        def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                super().dump_bytecode(bucket)

    folder = user_cache_path("forecog") / "templates" / f"{__version__}-{jinja2.__version__}"
    return jinja2.Environment(
        loader=jinja2.PackageLoader("forecog.report"),
        undefined=jinja2.StrictUndefined,
        bytecode_cache=Cache(str(folder)),
        auto_reload=False,
        **options,
    )


@cache
def _environment() -> jinja2.Environment:
    # A macro's text has space around it, which must not come between it and a full stop.
    environment = make_environment(finalize=lambda value: value.strip(" \n") if isinstance(value, str) else value)
    environment.filters |= {function.__name__: function for function in _FILTERS}
    environment.globals |= {"each": _each, "bullet": _SEPARATOR, "how_to_read": _SEPARATOR}
    environment.globals |= {"wording": wording, "Observation": Observation, "version": __version__}
    environment.globals |= {"AS_PUBLISHED": AS_PUBLISHED, "ONSET_MIDWAY": ONSET_MIDWAY}
    environment.globals |= {"LEVEL": LEVEL, "CHANCE_LEVEL": CHANCE_LEVEL, "EXCESS_MORTALITY": ASSUMED_EXCESS_MORTALITY}
    return environment
