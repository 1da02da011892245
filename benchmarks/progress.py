"""Progress goes to standard error, so that standard output is the report alone."""

import sys


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
