"""Names the members of the workspace as this package's dependencies, without sending an installer to an index."""

import os
import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class Members(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        root = Path(self.root)
        patterns = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["tool"]["uv"]["workspace"]["members"]
        metadata["dependencies"] = []
        for path in sorted(path for pattern in patterns for path in root.glob(f"{pattern}/pyproject.toml")):
            member = tomllib.loads(path.read_text("utf-8"))["project"]
            # Wheels are installed side by side, far from these folders.
            # Without the "/.", pip takes a folder like `pydantic-ai` for a release, and keeps its first wheel for ever.
            where = f"=={member['version']}" if os.environ.get("PIN_MEMBERS") else f" @ {path.parent.as_uri()}/."
            metadata["dependencies"].append(member["name"] + where)
