"""What `edgesight bench` records. docs/benchmarking.md explains each key."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from edgesight.core.toml_fields import FieldError

Kind = Literal["face", "ear"]
Status = Literal["ok", "unchecked", "wrong", "crashed", "refused", "skipped"]


@dataclass(frozen=True)
class Machine:
    cpu: str
    architecture: str
    cores: int
    usable_cores: int
    memory_mb: float
    instruction_sets: list[str]
    system: str
    python: str
    numpy: str
    board: str | None = None
    governor: str | None = None
    power_mode: str | None = None
    power_sensor: str | None = None
    throttled_since_boot: str | None = None

    @property
    def name(self) -> str:
        return self.board or self.cpu


@dataclass(frozen=True)
class Case:
    """What was asked for. Equal cases in two files are the same job."""

    model: str
    kind: Kind = "face"
    backend: str = "native"
    device: str = "cpu"
    precision: str = "auto"
    threads: int = 1
    width: int = 640
    height: int = 480
    scene: str = "photo"
    scenario: str = "stream"
    rate: float | None = None


@dataclass(frozen=True)
class Engine:
    """What ran."""

    precision: str
    isa: str
    version: str | None = None


@dataclass(frozen=True)
class Check:
    agreement: float
    needed: float
    faces: int | None = None

    @property
    def passed(self) -> bool:
        return self.agreement >= self.needed


@dataclass(frozen=True)
class Stages:
    preparation_ms: float
    network_ms: float
    decoding_ms: float
    nms_ms: float


@dataclass(frozen=True)
class Reading:
    seconds: float
    temperature_c: float | None = None
    clock_mhz: float | None = None
    power_w: float | None = None
    throttling: str | None = None


@dataclass(frozen=True)
class Run:
    """One process."""

    samples_ms: list[float]
    frames: int
    seconds: float
    cpu_seconds: float
    import_ms: float
    load_ms: float
    first_frame_ms: float
    steady_mb: float
    peak_mb: float | None = None
    due: int | None = None
    missed: int | None = None
    readings: tuple[Reading, ...] = ()

    def __post_init__(self) -> None:
        sizes = (self.frames, self.seconds, self.steady_mb, self.peak_mb or 1)
        if min(*self.samples_ms, *sizes) <= 0:
            raise FieldError("times, frame counts and memory must be positive")


@dataclass(frozen=True)
class Outcome:
    case: Case
    status: Status
    message: str = ""
    engine: Engine | None = None
    check: Check | None = None
    stages: Stages | None = None
    runs: tuple[Run, ...] = ()

    @property
    def measured(self) -> bool:
        """Whether its figures may be quoted."""
        return self.status in ("ok", "unchecked") and bool(self.runs)

    @property
    def failed(self) -> bool:
        return self.status in ("wrong", "crashed")


@dataclass(frozen=True)
class Result:
    edgesight: str
    date: str
    machine: Machine
    label: str = ""
    cases: tuple[Outcome, ...] = ()
