"""Print pip constraints that hold each required dependency at the lowest version that the project states."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"]:
    if ">=" in requirement:
        print(requirement.replace(">=", "=="))
