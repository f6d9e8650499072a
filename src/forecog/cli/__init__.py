"""The command line: arguments, progress bars and exit codes. The only code that prints."""

from forecog.cli.app import main
