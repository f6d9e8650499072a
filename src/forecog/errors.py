"""The errors that forecog raises on purpose. Each message names the place, the problem and the remedy."""


class ForecogError(Exception):
    """The root of every deliberate error. The command line prints its message and exits with 1."""


class InputError(ForecogError, ValueError):
    """A file, option or setting that the user can put right. The command line exits with 2."""


class InputWarning(UserWarning):
    """What the Python interface would have its caller know of their tables, where the command line prints a note."""


class ConvergenceWarning(RuntimeWarning):
    """A fit stopped short of its maximum."""
