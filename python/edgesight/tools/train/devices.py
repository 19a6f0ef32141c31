"""Where training runs."""

import cv2
import torch

from edgesight.core.errors import DeviceError


def open_device(name: str, threads: int) -> torch.device:
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise DeviceError(f"torch cannot train on {name!r}: {reason}") from error
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)
    return torch.device(name)
