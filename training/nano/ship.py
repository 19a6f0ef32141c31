"""Write nano's files in models/ from training/nano/weights.npz."""

import re
from pathlib import Path

import click
from edgesight.cli.pack import pack
from edgesight.tools.train.detector.export import export
from edgesight.tools.train.detector.network import Nano
from edgesight.tools.train.weights import load_weights

HERE = Path(__file__).parent
MANIFEST = HERE.parents[1] / "models/nano.toml"
DESCRIPTION = "The project's own detector, which comes inside the package"
LICENCE = "Learnt from research data; see nano.md"


@click.command(help=__doc__)
@click.argument("calibration", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(calibration: Path) -> None:
    network, ranges = Nano(), MANIFEST.with_suffix(".npz")
    load_weights(network, HERE / "weights.npz")
    export(network, MANIFEST)
    text = re.sub(r'(?<=description = ")[^"]*', DESCRIPTION, MANIFEST.read_text())
    keys = f'licence = "{LICENCE}"\nranges = "{ranges.name}"\n'
    MANIFEST.write_text(text.replace("\n[input]", f"{keys}\n[input]"))
    files = [
        "--calibrate",
        calibration,
        "--save-ranges",
        ranges,
        "-o",
        MANIFEST.with_suffix(".esb"),
    ]
    pack([*map(str, [MANIFEST, *files]), "--precision", "int8", "--overwrite"])


if __name__ == "__main__":
    main()
