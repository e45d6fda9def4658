"""The device file that is being measured. It is whole on the disk at every moment."""

import json
import os
from pathlib import Path
from typing import Any

from grapnel import program
from grapnel.errors import Error


class DeviceFile:
    def __init__(self, path: Path, source: str) -> None:
        """Takes up what `path` holds, if that was measured as `source` says."""
        self.path = path
        generic = program.prefix() / "share/grapnel/devices/cpu.json"
        self.content: dict[str, Any] = json.loads(generic.read_bytes())
        self.content.update(description="Measured by python -m grapnel tune.", source=source)
        if path.exists():
            self.content = self._read(source)

    def _read(self, source: str) -> dict[str, Any]:
        # The program reads it, as people save it, and names what is wrong with it.
        content: dict[str, Any] = json.loads(program.run(["devices", str(self.path.absolute())]))
        if content.get("source") != source:
            raise Error(f"{self.path}: it was not measured with {source}; name another file, or remove it")
        return content

    def times_of(self, region: str) -> dict[str, float]:
        """The seconds by form, to add to."""
        entries = self.content.setdefault("measured", [])
        for entry in entries:
            if entry["region"] == region:
                break
        else:
            entry = {"region": region, "seconds": {}}
            entries.append(entry)
        times: dict[str, float] = entry["seconds"]
        return times

    def save(self) -> None:
        content = {
            **self.content,
            "measured": [entry for entry in self.content.get("measured", []) if entry["seconds"]],
        }
        place = self.path.resolve()
        place.parent.mkdir(parents=True, exist_ok=True)
        draft = place.with_name(f".{place.name}.{os.getpid()}")
        try:
            draft.write_text(json.dumps(content, indent=1) + "\n")
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)
