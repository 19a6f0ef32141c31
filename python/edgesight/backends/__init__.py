"""What can run a network, and the options that choose among them."""

from edgesight.core.errors import ArgumentError, check_choice

BACKENDS = ("native", "onnxruntime", "litert")
DEVICES = ("cpu", "cuda", "tensorrt")
DELEGATE_PREFIX = "delegate:"
PRECISIONS = ("auto", "fp32", "int8")


def check_device(device: str) -> str:
    if not isinstance(device, str) or not device.startswith(DELEGATE_PREFIX):
        check_choice("device", device, (*DEVICES, f"{DELEGATE_PREFIX}LIBRARY"))
        return device
    library, *options = device.removeprefix(DELEGATE_PREFIX).split(",")
    if not library or not all("=" in option for option in options):
        raise ArgumentError(
            f"a delegate is written {DELEGATE_PREFIX}LIBRARY,KEY=VALUE,..., not {device!r}"
        )
    return device
