"""Does what `edgesight detect` was asked to, for images and for video."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from edgesight.cli.common import echo, with_progress
from edgesight.cli.detect.face_lines import FaceLines
from edgesight.cli.detect.jobs import Job, Jobs
from edgesight.core.detections import Detections
from edgesight.core.errors import DeviceError, ImageError, named_error
from edgesight.core.tables import printable
from edgesight.core.workers import map_in_order
from edgesight.media.crops import align_faces, crop_faces
from edgesight.media.draw import draw_faces
from edgesight.media.images import read_image, save_image
from edgesight.media.preview import Preview
from edgesight.media.recording import record
from edgesight.tasks.anonymize.sensitive import SensitiveDetector
from edgesight.tasks.anonymize.stills import blur_heads
from edgesight.tasks.detector import Detector
from edgesight.tasks.streams import stream
from edgesight.tasks.video_frame import VideoFrame


@dataclass
class Work:
    jobs: Jobs
    detector: Detector
    lines: FaceLines
    preview: Preview | None
    blur: bool
    align: bool
    max_frames: int | None
    stream_options: dict[str, Any]

    def failures(self) -> Iterator[ImageError]:
        """Does every job, and yields what went wrong with each that failed."""
        for is_video, jobs in groupby(self.jobs, lambda job: job.is_video):
            for failure in map(self._video, jobs) if is_video else self._images(jobs):
                if failure:
                    yield failure
                if self.preview and self.preview.closed:
                    return

    def _images(self, jobs: Iterable[Job]) -> Iterator[ImageError | None]:
        # Many images keep the cores busier side by side than one after another.
        threads = self.detector.threads if self.jobs.count > 1 and not self.preview else 1
        detector = self.detector.on_one_thread() if threads > 1 else self.detector
        sensitive = SensitiveDetector(self.detector, threads > 1) if self.blur else None

        def process(job: Job) -> tuple[Job, Detections | ImageError, Any]:
            try:
                if not (job.target or job.crops or self.preview):
                    return job, detector.detect(job.source), None
                image = read_image(job.source)
                faces = (sensitive or detector).detect(image, "rgb")
                if job.crops:
                    self._save_crops(image, faces, str(job.crops))
                if self.blur:
                    blur_heads(image, faces)
                elif job.target or self.preview:
                    image = draw_faces(image, faces, "rgb")
                if job.target:
                    self.jobs.protect(job.target)
                    save_image(image, job.target)
            except ImageError as error:
                return job, named_error(error, job.source), None
            return job, faces, image if self.preview else None

        with closing(map_in_order(process, jobs, threads)) as results:
            total = None if self.jobs.has_video else self.jobs.count
            for job, result, image in with_progress(results, total, "image"):
                if isinstance(result, ImageError):
                    yield result
                    continue
                self.lines.print(job.source, result)
                if self.preview:
                    self.preview.show(image, "rgb", printable(job.source), wait=True)
                yield None

    def _video(self, job: Job) -> ImageError | None:
        try:
            with ExitStack() as stack:
                frames = stream(job.source, self.detector, blur=self.blur, **self.stream_options)
                stack.enter_context(frames)
                write = None
                if job.target:
                    self.jobs.protect(job.target)
                    write = stack.enter_context(record(job.target, frames.fps, frames.live))
                done, ending = 0, None
                wanted = islice(frames, self.max_frames)
                try:
                    for frame in with_progress(wanted, frames.frame_count, "frame"):
                        counts = {"dropped": frames.dropped} if frames.live else {}
                        self._frame(job, frames.name, frame, write, counts)
                        done += 1
                        if self.preview and self.preview.closed:
                            if not frames.live and write:
                                raise KeyboardInterrupt
                            break
                except (KeyboardInterrupt, OSError, DeviceError, ImageError) as error:
                    # What a camera saw cannot be had again, nor more of a damaged file.
                    if not (done and (frames.live or isinstance(error, ImageError))):
                        raise
                    ending = error
        except ImageError as error:
            return error
        if frames.live:
            counted = f"{done} frames, {frames.dropped} dropped, {frames.reconnects} reconnections"
            echo(f"{printable(frames.name)}: {counted}", err=True)
        if isinstance(ending, (OSError, DeviceError)):
            raise ending
        return ending if isinstance(ending, ImageError) else None

    def _frame(
        self, job: Job, name: str, frame: VideoFrame, write: Any, counts: dict[str, int]
    ) -> None:
        if job.crops and len(frame.faces):
            self._save_crops(frame.image[..., ::-1], frame.faces, f"{job.crops}-{frame.index:06}")
        if write or self.preview:
            image = frame.image if self.blur else draw_faces(frame.image, frame.faces)
            if write:
                write(image, frame.timestamp)
            if self.preview:
                self.preview.show(image, "bgr", printable(name))
        moment = {"frame": frame.index, "timestamp": round(frame.timestamp, 4)}
        self.lines.print(name, frame.faces, **moment, **counts)

    def _save_crops(self, rgb: Any, faces: Detections, start: str) -> None:
        crops = align_faces(rgb, faces) if self.align else crop_faces(rgb, faces)
        for number, (face, crop) in enumerate(zip(faces, crops, strict=True), 1):
            target = Path(f"{start}-{face.track_id or number}.jpg")
            self.jobs.protect(target)
            save_image(crop, target)
