"""A peer's process. It reads a module's name and arguments, and then times each batch that it is sent."""

import importlib
import os
import pickle
import sys


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints is no reply.
    module, arguments = pickle.load(sys.stdin.buffer)
    contender = importlib.import_module(f"benchmarks.peers.{module}").start(**arguments)
    while True:
        pickle.dump(contender.run(pickle.load(sys.stdin.buffer)), replies)
        replies.flush()


if __name__ == "__main__":
    main()
