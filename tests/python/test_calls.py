import asyncio
import json
import math
import socket
import subprocess
import threading

import grpc
import pytest
from conftest import JPEG, PATIENCE, PHOTO
from running_server import RunningServer

import spotter
from spotter._messages import DetectOptions, DetectRequest, DetectResponse


def test_agrees_with_the_command(server, connect):
    command = ["spotter", "detect", "--json", "--server", server.grpc, "--min-score", "0.05", PHOTO]
    expected = json.loads(subprocess.check_output(command))
    result = connect(server.grpc).detect(PHOTO, min_score=0.05)
    assert (result.model, result.image_width, result.image_height) == ("builtin", 512, 512)
    assert len(result.detections) == len(expected["detections"]) > 1
    for ours, theirs in zip(result.detections, expected["detections"], strict=True):
        assert (ours.label, ours.class_id) == (theirs["label"], theirs["class_id"])
        assert ours.score == pytest.approx(theirs["score"], abs=1e-5)
        assert ours.box._asdict() == pytest.approx(theirs["box"], abs=0.01)


def test_models(server, connect):
    client = connect(server.grpc, timeout=math.inf)
    (model,) = client.models()
    assert (model.name, model.family, model.labels[0]) == ("builtin", "spotter", "person")
    assert (model.input_width, model.input_height) == (352, 352)
    assert model.defaults["max_detections"] == 100
    assert client.detect(JPEG, **model.defaults).detections == client.detect(JPEG).detections


def test_every_field_travels(scripted, connect):
    requests = []

    def detect(request, _):
        requests.append(request)
        points = [{"x": 1, "y": 2}, {"x": 3, "y": 4, "score": 0}]
        timing = {"decode": {"seconds": 1, "nanos": 500_000_000}, "network": {"seconds": 2}}
        return DetectResponse(detections=[{"landmarks": points}], timing=timing)

    options = {
        "min_score": 0,
        "max_overlap_iou": 0.5,
        "max_detections": 3,
        "labels": ["cat", "dog"],
        "label_min_scores": {"cat": 0.75},
        "class_blind_nms": True,
        "region": {"x": 1, "y": 2, "width": 3, "height": 4},
        "tiling": {"width": 64, "height": 32, "overlap": 0.25},
    }
    assert options.keys() == set(DetectOptions.DESCRIPTOR.fields_by_name)
    client = connect(scripted(detect))
    result = client.detect(
        spotter.Frame(b"abc", sequence=7, capture_time=12.5, options={"model": "m"}),
        **options | {"region": (1, 2, 3, 4), "tiling": spotter.Tiling(64, 32, 0.25)},
        model="overruled",
        source="door",
    )
    frame = {"source": "door", "sequence": 7, "capture_time": {"seconds": 12, "nanos": 500_000_000}}
    assert requests.pop() == DetectRequest(model="m", encoded=b"abc", options=options, frame=frame)
    assert result.detections[0].landmarks == (spotter.Landmark(1, 2), spotter.Landmark(3, 4, 0))
    assert result.timing == spotter.Timing(0, 1.5, 0, 2, 0)

    for tiling in (True, spotter.Tiling(), False, None):
        client.detect(b"abc", tiling=tiling, labels="cat", min_score=None)
        expected = DetectOptions(labels=["cat"], tiling={} if tiling else None)
        assert requests.pop().options == expected


@pytest.mark.parametrize(
    ("picture", "options", "kind", "cause"),
    [
        (b"hello", {}, spotter.InvalidRequestError, "JPEG"),
        (PHOTO.with_name("absent.jpg"), {}, FileNotFoundError, "absent.jpg"),
        (PHOTO, {"model": "other"}, spotter.UnknownModelError, "other"),
        (PHOTO, {"labels": ["unicorn"]}, spotter.InvalidRequestError, "unicorn"),
        (PHOTO, {"min_score": 2}, spotter.InvalidRequestError, "min_score"),
        (PHOTO, {"max_detections": -1}, spotter.InvalidRequestError, "max_detections cannot be -1"),
        (PHOTO, {"region": (1, 2)}, spotter.InvalidRequestError, "region"),
        (PHOTO, {"threshold": 0.5}, TypeError, "threshold is no option"),
        (None, {}, TypeError, "not NoneType"),
    ],
)
def test_errors_name_their_cause(server, connect, picture, options, kind, cause):
    with pytest.raises(kind, match=cause):
        connect(server.grpc).detect(picture, **options)


def test_no_server(connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(spotter.UnavailableError, match=f"no server is available at {address}"):
            connect(address, retry_for=0.1).detect(JPEG)
        with pytest.raises(spotter.UnavailableError):
            list(connect(address, retry_for=0).stream([JPEG]))


@pytest.mark.parametrize(
    ("code", "kind", "is_retried"),
    [
        ("UNAVAILABLE", spotter.UnavailableError, True),
        ("CANCELLED", spotter.UnavailableError, True),
        ("RESOURCE_EXHAUSTED", spotter.BusyError, True),
        ("INVALID_ARGUMENT", spotter.InvalidRequestError, False),
        ("INTERNAL", spotter.SpotterError, False),
    ],
)
def test_retries(scripted, connect, code, kind, is_retried):
    calls = []

    def detect(request, context):
        calls.append(request)
        if len(calls) < 4:
            context.abort(grpc.StatusCode[code], "not now")
        return DetectResponse(model="at last")

    address = scripted(detect)
    with pytest.raises(kind, match="not now") as raised:
        connect(address, retry_for=0 if is_retried else PATIENCE).detect(b"abc")
    assert (type(raised.value), raised.value.code, len(calls)) == (kind, code, 1)
    if is_retried:
        assert connect(address, retry_for=PATIENCE).detect(b"abc").model == "at last"


class Silent:
    """A method that answers nothing."""

    def __init__(self):
        self.called, self.abandoned = threading.Event(), threading.Event()

    def detect(self, _, context):
        if context.add_callback(self.abandoned.set):
            self.called.set()
            self.abandoned.wait(PATIENCE)
        return DetectResponse()


def test_deadline(scripted, connect):
    with pytest.raises(spotter.DeadlineError, match=r"within 0\.1 s"):
        connect(scripted(Silent().detect), timeout=0.1).detect(b"abc")


def test_cancelling_a_task_cancels_its_call(scripted):
    silent = Silent()

    async def main():
        async with spotter.AsyncClient(scripted(silent.detect), timeout=math.inf) as client:
            task = asyncio.create_task(client.detect(b"abc"))
            assert await asyncio.to_thread(silent.called.wait, PATIENCE)
            task.cancel()
            assert await asyncio.to_thread(silent.abandoned.wait, PATIENCE)

    asyncio.run(main())


def test_a_client_outlives_its_event_loop(server):
    client = spotter.AsyncClient(server.grpc)
    assert asyncio.run(client.models()) == asyncio.run(client.models())
    asyncio.run(client.close())
    with pytest.raises(ValueError, match="closed"):
        asyncio.run(client.models())


def test_more_calls_at_once_than_the_server_has_places():
    async def main(address):
        async with spotter.AsyncClient(address, timeout=PATIENCE, retry_for=PATIENCE) as client:
            return await asyncio.gather(*(client.detect(JPEG) for _ in range(20)))

    with RunningServer("--threads", "1", "--max-queue", "1") as small:
        assert {it.detections[0].label for it in asyncio.run(main(small.grpc))} == {"person"}


def test_token(connect, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("sesame\n")
    with RunningServer("--token-file", str(tmp_path / "token")) as guarded:
        for client in (connect(guarded.grpc), connect(guarded.grpc, token="wrong")):
            with pytest.raises(spotter.UnauthenticatedError):
                client.detect(JPEG)
            with pytest.raises(spotter.UnauthenticatedError):
                list(client.stream([JPEG]))
        client = connect(guarded.grpc, token="sesame\n")
        assert client.detect(JPEG).detections
        assert next(client.stream([JPEG])).result
        monkeypatch.setenv("SPOTTER_TOKEN", "sesame")
        monkeypatch.setenv("SPOTTER_SERVER", guarded.grpc)
        assert connect(None).models()
        (tmp_path / "mine").write_text("sesame\n")
        monkeypatch.setenv("SPOTTER_TOKEN", "overruled")
        monkeypatch.setenv("SPOTTER_TOKEN_FILE", str(tmp_path / "mine"))
        assert connect(None).models()
        for token in ("", "two words", "line\r\nbreak"):
            with pytest.raises(ValueError, match="one word"):
                connect(guarded.grpc, token=token)


def test_tls(connect, certify, tmp_path):
    (ca, server_key), (certificate, key) = certify("server"), certify("client")
    flags = ["--tls-cert", ca, "--tls-key", server_key, "--tls-client-ca", certificate]
    with RunningServer(*flags) as guarded:
        assert connect(guarded.grpc, tls=spotter.Tls(ca, certificate, key)).detect(JPEG).detections
        for tls in (None, spotter.Tls(ca), spotter.Tls(certificate, certificate, key)):
            with pytest.raises(spotter.UnavailableError):
                connect(guarded.grpc, tls=tls, retry_for=0).models()
        with pytest.raises(ValueError, match="needs its key"):
            connect(guarded.grpc, tls=spotter.Tls(ca, certificate))
        (tmp_path / "empty").touch()
        with pytest.raises(ValueError, match="not a PEM file"):
            connect(guarded.grpc, tls=spotter.Tls(tmp_path / "empty"))
