"""Prints the faces of a photo archive as JSON lines, with the work spread over a Dask cluster.

    python dask_archive.py FOLDER [SCHEDULER_ADDRESS]

Without an address it starts a cluster on this computer. Workers must see FOLDER at the same path.
"""

import json
import sys
from pathlib import Path

import dask.bag
import edgesight as es
from dask.distributed import Client
from edgesight.media.images import find_images


def search(paths: list[Path], detector: es.Detector) -> list[dict[str, object]]:
    return [
        {"source": str(path), "error": str(found)}
        if isinstance(found, es.ImageError)
        else {"source": str(path), "boxes": found.xyxy.tolist()}
        for path, found in es.detect_files(paths, detector, threads=1)
    ]


def main(folder: str, scheduler: str | None = None) -> None:
    local = {} if scheduler else {"host": "127.0.0.1", "dashboard_address": None}
    photos = dask.bag.from_sequence(find_images([Path(folder).resolve()]), partition_size=200)
    with Client(scheduler, **local) as client:
        batches = client.compute(photos.map_partitions(search, es.Detector()).to_delayed())
        while batches:
            for line in batches.pop(0).result():
                print(json.dumps(line))


if __name__ == "__main__":
    main(*sys.argv[1:])
