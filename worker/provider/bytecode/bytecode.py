"""Given a folder and modules, imports those and saves their bytecode there. Valid from 3.6."""

import importlib
import os
import sys
from importlib.machinery import SourceFileLoader

FOLDER = sys.argv[1]


def _save(_loader: object, path: str, data: bytes, **_options: object) -> None:
    saved = FOLDER + os.path.realpath(path)
    os.makedirs(os.path.dirname(saved), exist_ok=True)
    with open(saved + ".part", "wb") as file:
        file.write(data)
    os.rename(saved + ".part", saved)


setattr(SourceFileLoader, "set_data", _save)  # noqa: B010
sys.dont_write_bytecode = False
for name in sys.argv[2:]:
    try:
        importlib.import_module(name)
    except Exception:  # It may be absent, and any other fault is for a cell to show.
        continue
os._exit(0)  # A framework is slow to shut down.
