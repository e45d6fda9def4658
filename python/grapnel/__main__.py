"""`python -m grapnel`, and the wheel's `grapnel`: the program, with the plugins of installed packages.

`tune` is the one command that needs TensorFlow, so it lives here.
"""

import os
import signal
import sys
import warnings

from grapnel import program
from grapnel.errors import Error


def main() -> None:
    if sys.argv[1:2] == ["tune"]:
        from grapnel.tuning import command

        sys.exit(command.main(sys.argv[2:]))
    with warnings.catch_warnings(record=True) as caught:
        environment = program.environment()
    for warning in caught:
        print(f"grapnel: warning: {warning.message}", file=sys.stderr, flush=True)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        path = program.executable()
        os.execve(path, [str(path), *sys.argv[1:]], environment)
    except (Error, OSError) as error:
        sys.exit(f"grapnel: {error}")


if __name__ == "__main__":
    main()
