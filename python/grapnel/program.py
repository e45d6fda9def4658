"""Finding the program and the plugins of installed packages, and running it."""

import os
import signal
import subprocess
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path

from grapnel.errors import Error, GrapnelWarning

PLUGIN_GROUP = "grapnel.plugins"
# From this folder to the prefix: in a wheel, in the build tree, and in an install.
_LAYOUTS = ("prefix", "../..", "../../../..")


def executable() -> Path:
    """The program that came with this package, unless the variable GRAPNEL names another."""
    if named := os.environ.get("GRAPNEL"):
        return Path(named).resolve()
    package = Path(__file__).parent
    for layout in _LAYOUTS:
        if (path := package / layout / "bin/grapnel").is_file():
            return path.resolve()
    raise Error(f"{package}: the program is not beside this package; install the wheel, or set GRAPNEL")


def prefix() -> Path:
    """The folder that holds grapnel's `bin`, `lib`, `include` and `share`."""
    return executable().parents[1]


def _plugin_folders(entry: metadata.EntryPoint) -> list[str]:
    try:
        spec = util.find_spec(entry.module)
    except ImportError:
        spec = None
    if spec is not None and spec.submodule_search_locations:
        return list(spec.submodule_search_locations)
    message = f'{PLUGIN_GROUP}: the entry point "{entry.name}" names "{entry.value}", which is no package'
    warnings.warn(message, GrapnelWarning, stacklevel=2)
    return []


def environment() -> dict[str, str]:
    """This process's, with the plugins of installed packages after those that the user named."""
    folders = [os.environ.get("GRAPNEL_PLUGIN_PATH", "")]
    for entry in sorted(metadata.entry_points(group=PLUGIN_GROUP), key=lambda entry: entry.name):
        folders += _plugin_folders(entry)
    return {**os.environ, "GRAPNEL_PLUGIN_PATH": os.pathsep.join(filter(None, folders))}


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    # What went to stderr, but for warnings.
    message: str

    def error(self) -> Error:
        if self.status < 0:
            return Error(f"the program was stopped: {signal.strsignal(-self.status)}\n{self.message}".strip())
        return Error(self.message, self.status)


def attempt(words: Sequence[str]) -> Outcome:
    """Runs the program, and issues its warnings as Python's."""
    done = subprocess.run(
        [executable(), *words],
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    said = []
    for line in done.stderr.splitlines():
        text = line.removeprefix("grapnel: ")
        if text.startswith("warning: "):
            warnings.warn(text.removeprefix("warning: "), GrapnelWarning, stacklevel=3)
        else:
            said.append(text)
    return Outcome(done.returncode, done.stdout, "\n".join(said))


def run(words: Sequence[str]) -> str:
    """What the program prints, if it succeeds."""
    outcome = attempt(words)
    if outcome.status != 0:
        raise outcome.error()
    return outcome.stdout
