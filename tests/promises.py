"""What the first release showed to scripts, which every later one must keep.

released/interface.json was written from that release's own output; guests/test_released.py holds it to that.
"""

import json
import re
from pathlib import Path

STORED = Path(__file__).parent / "released"
INTERFACE = json.loads((STORED / "interface.json").read_text())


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
