"""The errors that forecog raises on purpose. Each message names the place, the problem and the remedy."""

import warnings
from collections.abc import Iterable


class ForecogError(Exception):
    """The root of every deliberate error. The command line prints its message and exits with 1."""


class InputError(ForecogError, ValueError):
    """A file, option or setting that the user can put right. The command line exits with 2."""


class InputWarning(UserWarning):
    """Something that the caller should know about their tables. The command line prints it as a note."""


class ConvergenceWarning(RuntimeWarning):
    """A fit stopped short of its maximum."""


def warn_of(notes: Iterable[str]) -> None:
    """Give each of `notes` as an `InputWarning`, at the line that called the public function which calls this."""
    for note in notes:
        warnings.warn(note, InputWarning, stacklevel=3)
