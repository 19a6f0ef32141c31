"""Estimates how well the ARM inner loops would run, from their assembly. Nothing is timed.

Needs aarch64-linux-gnu-g++ and llvm-mca 19 or later. It fails if a loop touches the stack, does
scalar arithmetic on pixels, or if a 1x1 loop is under 60% of the core's multiply peak.
"""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import click
from edgesight.core.tables import format_table

_ROOT = Path(__file__).parents[1]
_CORES = {"cortex-a53": "neon", "cortex-a72": "neon", "neoverse-n1": "neon_dot"}
_MULTIPLY = re.compile(r"\s*(fmla|sdot|smull2?|smlal2?|sqrdmulh)\s+v")
_LOOPS = {
    "1x1 fp32": r"conv_tiles<.*FloatDot, 4, \d, 16, false>",
    "1x1 int8": r"conv_tiles<.*ByteDot, 4, \d, 16, false>",
    "1x1 int8, long runs": r"conv_tiles<.*ByteDot, 8, \d, 16, false>",
    "depthwise fp32": r"Depthwise<3, 1>::tiles<.*Floats",
    "depthwise int16": r"Depthwise<3, 1>::tiles<.*Shorts",
}


def output_of(*command: str, feed: str | None = None, cwd: str | None = None) -> str:
    return subprocess.run(
        command, input=feed, cwd=cwd, capture_output=True, text=True, check=True
    ).stdout


def assembly(isa: str) -> str:
    """The kernels, compiled with exactly the flags of a release build."""
    with tempfile.TemporaryDirectory() as folder:
        toolchain = f"--toolchain={_ROOT}/toolchains/aarch64-linux-gnu.cmake"
        output_of(
            "cmake", f"-S{_ROOT}", f"-B{folder}", toolchain, "-DCMAKE_EXPORT_COMPILE_COMMANDS=1"
        )
        entries = json.loads(Path(folder, "compile_commands.json").read_text())
        command = shlex.split(
            next(x["command"] for x in entries if f"kernels_{isa}.dir" in x["command"])
        )
        command[command.index("-o") + 1] = "-"
        listing = output_of("c++filt", feed=output_of(*command, "-S", cwd=folder))
    return re.sub(r"^(#|//).*\n", "", listing, flags=re.MULTILINE)


def inner_loop(listing: str, function: str) -> list[str]:
    """The innermost loop with the most multiplies, among the functions of that name."""
    best: list[str] = []
    for body in re.findall(
        rf"^\S.*{function}.*:\n((?:.*\n)*?)\t\.cfi_endproc", listing, re.MULTILINE
    ):
        for _, loop in re.findall(
            r"^(\.L\d+):\n((?:\t.*\n)*?\t(?:b\w+|cbnz)\t.*\1)$", body, re.MULTILINE
        ):
            lines = [x for x in loop.splitlines() if not x.startswith("\t.")]
            best = max(best, lines, key=lambda x: len(list(filter(_MULTIPLY.match, x))))
    return best


def cycles(mca: str, core: str, lines: list[str]) -> float:
    report = output_of(
        mca, "-mtriple=aarch64", f"-mcpu={core}", "-iterations=200", feed="\n".join(lines)
    )
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / 200


def peak_cycles(mca: str, core: str, multiplies: list[str]) -> float:
    """The same multiplies with nothing else, and each on a register of its own."""
    alone = [
        re.sub(
            r"v\d+(\.\w+), v\d+(\.\w+), v\d+",
            rf"v{2 + i % 24}\1, v0\2, v1",
            multiplies[i % len(multiplies)],
        )
        for i in range(24 * len(multiplies))
    ]
    return cycles(mca, core, alone) / 24


@click.command(help=__doc__)
@click.option("--mca", default="llvm-mca-19", show_default=True)
@click.option("--show", is_flag=True, help="Print the loops too.")
def main(mca: str, show: bool) -> None:
    listings = {isa: assembly(isa) for isa in set(_CORES.values())}
    rows, failed = [], False
    for core, isa in _CORES.items():
        for name, function in _LOOPS.items():
            loop = inner_loop(listings[isa], function)
            if not loop and isa == "neon_dot" and "long runs" in name:
                continue
            if show:
                click.echo("\n".join([f"{core} {name}", *loop]))
            multiplies = list(filter(_MULTIPLY.match, loop))
            stack = sum("[sp" in line for line in loop)
            scalar = sum(
                bool(re.match(r"\s*(f\w+\s+s\d|mul|madd|smaddl|[su]mov|ldrs?[bh])", x))
                for x in loop
            )
            share = peak_cycles(mca, core, multiplies) / cycles(mca, core, loop)
            failed |= bool(stack or scalar) or (name.startswith("1x1") and share < 0.6)
            rows.append((core, name, len(loop), len(multiplies), stack, scalar, f"{share:.1%}"))
    header = (
        "core",
        "loop",
        "instructions",
        "multiplies",
        "stack",
        "scalar",
        "estimated share of peak",
    )
    click.echo(format_table(header, rows))
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
