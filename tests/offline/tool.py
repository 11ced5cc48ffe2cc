"""The checkout's peermem-check: with sanitizers for `make test`, and without for `make check`."""

import json
import os
import subprocess
from dataclasses import dataclass

from lab import host

PROGRAM = host.CHECKOUT / os.environ.get("PEERMEM_BUILD", "build/checked") / "peermem-check"


@dataclass
class Result:
    status: int
    output: str
    complaint: str

    @property
    def report(self):
        return json.loads(self.output)

    @property
    def findings(self):
        return [
            f"{'so ' if f['follows'] else ''}{f['severity']} {f['id']} {f['subject']}"
            for f in self.report["findings"]
        ]

    @property
    def alarms(self):
        return [finding for finding in self.findings if not finding.startswith("info ")]

    @property
    def advice(self):
        return "\n".join(line for finding in self.report["findings"] for line in finding["fix"])

    def refused(self, words, status=2):
        assert (self.status, self.complaint.count("\n")) == (status, 1), self
        assert words in self.complaint


def tool(*arguments, stdin=b""):
    done = subprocess.run([PROGRAM, *arguments], input=stdin, capture_output=True, timeout=300)
    assert done.returncode in range(4) and b"Sanitizer" not in done.stderr, done.stderr.decode()
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode())


def lspci(dump, *options):
    """Decodes a hex dump with pciutils, which shares no code with us."""
    return host.execute("lspci", "-F", dump, *options)
