"""What the releases showed to scripts and stored, which every later one must keep.

The files in released/ were written by 0.1.0 itself, and those in its directories by later releases.
"""

import json
import re
from pathlib import Path

STORED = Path(__file__).parent / "released"
INTERFACE = json.loads((STORED / "interface.json").read_text())
SECOND = STORED / "0.2.0"
SECOND_INTERFACE = json.loads((SECOND / "interface.json").read_text())


def keys_of(value, path=""):
    """Each key with the type of its value, as in findings[].id: text."""
    if isinstance(value, dict):
        return {
            key
            for name, item in value.items()
            for key in keys_of(item, f"{path}.{name}".lstrip("."))
        }
    if isinstance(value, list):
        return {f"{path}: list"} | {key for item in value for key in keys_of(item, f"{path}[]")}
    kinds = {bool: "bool", int: "number", float: "number", str: "text"}
    return {path} | ({f"{path}: {kinds[type(value)]}"} if value is not None else set())


def gauges_of(text):
    """Each name with its labels."""
    series = re.findall(r"^(\w+)(.*) \S+$", text, re.M)
    return {
        name + "{" + ",".join(re.findall(r'(\w+)="(?:\\.|[^"])*"', rest)) + "}"
        for name, rest in series
    }


def assert_keys_kept(command, report):
    assert set(INTERFACE["json"][command]) - keys_of(report) == set()


def assert_gauges_kept(command, text):
    assert set(INTERFACE["gauges"][command]) - gauges_of(text) == set()
