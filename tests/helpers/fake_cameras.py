"""Stand-ins for a Picamera2, a V4L2 device behind OpenCV, and an RTSP camera on loopback."""

import base64
import contextlib
import enum
import io
import re
import socketserver
import struct
import threading
import time
from concurrent.futures import Future
from types import SimpleNamespace

import cv2
import numpy as np
from PIL import Image

Range = enum.Enum("Range", "Full Limited")
Encoding = enum.Enum("YcbcrEncoding", "Rec601 Rec709")
SYCC = SimpleNamespace(range=Range.Full, ycbcrEncoding=Encoding.Rec601)
SMPTE170M = SimpleNamespace(range=Range.Limited, ycbcrEncoding=Encoding.Rec601)
REC709 = SimpleNamespace(range=Range.Limited, ycbcrEncoding=Encoding.Rec709)


def camera_bytes(bgr, layout, space=SMPTE170M, padding=0):
    """A frame as a driver lays it out, with this many pixels of padding after each row."""
    bgr = np.pad(bgr, ((0, 0), (0, padding), (0, 0)), constant_values=255)
    orders = {"RGB888": [0, 1, 2], "BGR888": [2, 1, 0]}
    orders |= {"XRGB8888": [0, 1, 2, 0], "XBGR8888": [2, 1, 0, 0]}
    if layout in orders:
        return bgr[..., orders[layout]].ravel()
    red, blue = (0.2126, 0.0722) if space.ycbcrEncoding is Encoding.Rec709 else (0.299, 0.114)
    luma = bgr @ [blue, 1 - blue - red, red]
    u, v = (bgr[..., 0] - luma) / (2 - 2 * blue), (bgr[..., 2] - luma) / (2 - 2 * red)
    if space.range is Range.Limited:
        luma, u, v = 16 + luma * 219 / 255, u * 224 / 255, v * 224 / 255
    y, u, v = (np.rint(x).clip(0, 255).astype(np.uint8) for x in (luma, u + 128, v + 128))
    if layout == "YUYV":
        return np.dstack([y[:, ::2], u[:, ::2], y[:, 1::2], v[:, ::2]]).ravel()
    u, v = u[::2, ::2], v[::2, ::2]
    chroma = {"NV12": [np.dstack([u, v])], "YVU420": [v, u]}.get(layout, [u, v])
    return np.concatenate([plane.ravel() for plane in (y, *chroma)])


class Request:
    def __init__(self, camera, buffer):
        self.camera, self.buffer, self.config = camera, buffer, camera.camera_config

    def release(self):
        if not self.config:
            raise RuntimeError("released twice")
        self.config = {}
        self.buffer[:] = 0  # the sensor is free to overwrite it
        self.camera.free.append(self.buffer)


class MappedArray:
    """RGB arrays lose their padding, and YUV arrays keep it."""

    def __init__(self, request, stream):
        config = request.config[stream]
        (width, height), layout = config["size"], config["format"]
        rows = request.buffer.reshape(-1, config["stride"])
        if layout.endswith("420"):
            self.array = rows
        elif layout == "YUYV":
            self.array = rows.reshape(height, -1, 2)
        else:
            self.array = rows[:, : width * (4 if "X" in layout else 3)].reshape(height, width, -1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        del self.array


def picamera2_module(scene, interval=0.005):
    """What edgesight uses of Picamera2. Buffers are few, padded, and reused once released."""
    cameras = []

    class Picamera2:
        def __init__(self, camera_num=0):
            [None][camera_num]
            if any(camera.is_open for camera in cameras):
                raise RuntimeError("Camera __init__ sequence did not complete.")
            self.camera_config, self.started, self.is_open = None, False, True
            self.stalled, self.jobs = False, []
            cameras.append(self)

        def create_video_configuration(self, main, colour_space=SMPTE170M, buffer_count=6):
            return {
                "main": dict(main),
                "colour_space": colour_space,
                "buffer_count": buffer_count,
                "controls": {"FrameDurationLimits": (40_000, 40_000)},
            }

        def configure(self, config):
            assert not self.started
            main, self.camera_config = config["main"], config
            sized = cv2.resize(scene, main["size"])
            self.frame = camera_bytes(sized, main["format"], config["colour_space"], 64)
            rows = main["size"][1] * (3 if main["format"].endswith("420") else 2) // 2
            main["stride"] = len(self.frame) // rows
            self.buffers = [np.zeros_like(self.frame) for _ in range(config["buffer_count"])]
            self.free = list(self.buffers)

        def start(self):
            self.started = True

        def stop(self):
            assert not self.jobs, "the real one would wait for these for ever"
            self.started = False

        def close(self):
            self.stop()
            self.is_open = False

        def capture_request(self, wait):
            assert wait is False
            self.jobs.append(Future())
            return self.jobs[-1]

        def wait(self, job, timeout=None):
            time.sleep(interval)
            if self.started and self.free and not self.stalled:
                buffer = self.free.pop()
                buffer[:] = self.frame
                self.jobs.pop().set_result(Request(self, buffer))
            return job.result(timeout)

        def cancel_all_and_flush(self):
            self.jobs.clear()

    return SimpleNamespace(Picamera2=Picamera2, MappedArray=MappedArray, cameras=cameras)


def v4l2_capture(scene, fourcc, padding=0):
    """A class to take the place of cv2.VideoCapture."""
    layout = {"YU12": "YUV420", "MJPG": "RGB888"}.get(fourcc, fourcc)
    raw = camera_bytes(scene, layout, padding=padding)[None]

    class Capture:
        plugged, open_now = True, 0

        def __init__(self, device, backend, settings):
            self.opened, self.converts, self.reads = Capture.plugged, True, 0
            Capture.open_now += self.opened

        def isOpened(self):
            return self.opened

        def get(self, name):
            return {
                cv2.CAP_PROP_FOURCC: float(cv2.VideoWriter_fourcc(*fourcc)),
                cv2.CAP_PROP_FRAME_WIDTH: float(scene.shape[1]),
                cv2.CAP_PROP_FRAME_HEIGHT: float(scene.shape[0]),
            }.get(name, -1.0)

        def set(self, name, value):
            assert name == cv2.CAP_PROP_CONVERT_RGB
            self.converts = bool(value)
            return True

        def read(self):
            time.sleep(0.005)
            self.reads += 1
            if not Capture.plugged:
                return False, None
            return True, (
                scene if self.converts else raw[:, : 99 if self.reads == 2 else None]
            ).copy()

        def release(self):
            Capture.open_now -= self.opened
            self.opened = False

    return Capture


def jpeg_payloads(bgr):
    """RFC 2435: the scan of a 4:2:0 JPEG in pieces, with its tables before the first."""
    file = io.BytesIO()
    Image.fromarray(bgr[..., ::-1]).save(file, "JPEG", subsampling=2)
    head, scan = file.getvalue().split(b"\xff\xda", 1)
    tables, scan = b"".join(re.findall(rb"(?s)\xff\xdb\x00\x43.(.{64})", head)), scan[12:-2]
    shape = bytes([1, 255, bgr.shape[1] // 8, bgr.shape[0] // 8])
    return [
        struct.pack(">I", at) + shape + (b"\0\0\0\x80" + tables) * (at == 0) + scan[at : at + 1200]
        for at in range(0, len(scan), 1200)
    ]


class RtspCamera(socketserver.ThreadingTCPServer):
    """Asks for a password, and sends over its own connection. `state` is on, silent or off."""

    daemon_threads = True
    PASSWORD = "hunter2"

    def __init__(self, scene):
        super().__init__(("127.0.0.1", 0), _RtspSession)
        self.payloads, self.state = jpeg_payloads(scene), "on"
        self.name = f"rtsp://127.0.0.1:{self.server_address[1]}/door"
        self.address = self.name.replace("//", f"//admin:{self.PASSWORD}@")
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.state = "off"
        self.shutdown()
        self.server_close()


class _RtspSession(socketserver.StreamRequestHandler):
    SDP = "v=0\r\ns=door\r\nt=0 0\r\nm=video 0 RTP/AVP 26\r\na=framerate:50\r\na=control:video\r\n"

    def handle(self):
        login = base64.b64encode(f"admin:{self.server.PASSWORD}".encode()).decode()
        with contextlib.suppress(OSError):
            while self.server.state != "off":
                request = "".join(iter(lambda: self.rfile.readline().decode().strip("\r\n"), ""))
                if not request:
                    return
                status, body = "200 OK", self.SDP * request.startswith("DESCRIBE")
                lines = [re.search(r"CSeq: \d+", request)[0], "Session: 1"]
                if login not in request:
                    status, body = "401 Unauthorized", ""
                    lines.append('WWW-Authenticate: Basic realm="door"')
                elif request.startswith("SETUP") and "RTP/AVP/TCP" not in request:
                    status = "461 Unsupported Transport"
                elif request.startswith("SETUP"):
                    lines.append("Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
                lines = [f"RTSP/1.0 {status}", *lines, f"Content-Length: {len(body)}", "", body]
                self.wfile.write("\r\n".join(lines).encode())
                if request.startswith("PLAY") and status == "200 OK":
                    return self.play()

    def play(self):
        payloads, number, clock = self.server.payloads, 0, 0
        while self.server.state != "off":
            time.sleep(0.02)
            clock += 1800
            for payload in payloads if self.server.state == "on" else ():
                number, kind = (number + 1) % 65_536, 26 + 128 * (payload is payloads[-1])
                packet = struct.pack(">BBHII", 0x80, kind, number, clock, 1) + payload
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
