"""`edgesight doctor`."""

from __future__ import annotations

import json

import click

from edgesight.cli.common import json_option
from edgesight.core.tables import printable
from edgesight.tools.bench.sensors import Sensors
from edgesight.tools.doctor import examine


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Say what this device has, what is missing, and how to fix it.

    The exit status is 1 if something is broken, but not if it is merely absent.
    """
    findings = []
    for finding in examine(Sensors()):
        findings.append(finding)
        if not as_json:
            click.echo(printable(f"{finding.state:8}{finding.subject:22}{finding.detail}"))
            if finding.fix:
                click.echo(printable(f"{'':30}fix: {finding.fix}"))
    if as_json:
        click.echo(json.dumps([finding._asdict() for finding in findings]))
    if any(finding.state == "broken" for finding in findings):
        raise SystemExit(1)
