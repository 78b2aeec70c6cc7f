"""The `ferrocast` command."""

import os
import signal
import sys

from . import _native
from ._check import scripts_folder


def main() -> int:
    # Python's own handler would not run until the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ["PATH"] = os.pathsep.join([scripts_folder(), *os.get_exec_path()])
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
