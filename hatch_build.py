"""Writes the commit into the package as it is built, for runs to record."""

import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CommitHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or not Path(self.root, ".git").exists():
            return
        with suppress(OSError, subprocess.CalledProcessError):
            described = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            file = Path(mkdtemp(), "COMMIT")
            file.write_bytes(subprocess.check_output(described, cwd=self.root).strip())
            build_data["force_include"][str(file)] = "distrl/COMMIT"
