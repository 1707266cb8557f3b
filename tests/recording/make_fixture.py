"""Writes the recording that later releases must still read: `python -m tests.recording.make_fixture`.

Run it once for each new format, and keep the older files as they are.
"""

import tempfile
from pathlib import Path

from moorage.model.frames import FORMAT_VERSION
from tests.support.offline import moorage, record_night

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        whole, fixture = Path(folder, "night"), Path(__file__).with_name(f"format-{FORMAT_VERSION}.rec")
        record_night(whole)
        print(moorage("record", "--from", whole, "--since", "2026-01-31T02:01:35Z", "--to", fixture).output)
