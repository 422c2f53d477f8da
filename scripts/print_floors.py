"""Print pip constraints that pin each dependency in pyproject.toml to the oldest release that it allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [line for lines in project["optional-dependencies"].values() for line in lines]
floors = (re.match(r"([\w-]+)(?:\[.*\])?>=([\w.]+)", line) for line in project["dependencies"] + extras)
print(*sorted({f"{floor[1]}=={floor[2]}" for floor in floors if floor}), sep="\n")
