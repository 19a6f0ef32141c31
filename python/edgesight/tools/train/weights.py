"""Float weights as a .npz file of plain arrays, which loads without pickle."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from torch import nn

from edgesight.core.errors import ModelError
from edgesight.core.files import replacing


def save_weights(network: nn.Module, path: Path) -> None:
    arrays = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    with replacing(path) as temporary:
        np.savez(temporary, **arrays)


def load_weights(network: nn.Module, path: Path) -> None:
    try:
        with np.load(path) as arrays:
            network.load_state_dict({name: torch.from_numpy(arrays[name]) for name in arrays})
    except (OSError, EOFError, ValueError, TypeError, RuntimeError, BadZipFile) as error:
        raise ModelError(f"{path}: not the .npz weights of this network") from error
