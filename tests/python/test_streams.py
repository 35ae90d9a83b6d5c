import asyncio
import itertools
import threading
import time
import tracemalloc

import grpc
import numpy as np
import pytest
from conftest import JPEG, PATIENCE, PHOTO
from running_server import until

import spotter
from spotter._messages import DetectStreamResponse


def gray(width):
    """Its result tells which frame it was."""
    return spotter.Pixels(bytes(width), "gray", width=width, height=1)


def answer(message):
    return DetectStreamResponse(result={"image_width": message.request.raw.width})


def stream_threads():
    return [thread for thread in threading.enumerate() if thread.name == "spotter-stream"]


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    until(lambda: not stream_threads())


def test_a_recording(server, connect):
    frames = (spotter.Frame(gray(10 + i), tag=str(i)) for i in range(20))
    replies = connect(server.grpc).stream(frames, keep_every_frame=True)
    seen = [(it.sequence, it.tag, it.result.image_width) for it in replies]
    assert seen == [(i, str(i), 10 + i) for i in range(20)]


def test_a_fast_camera(server, connect):
    replies = list(connect(server.grpc).stream(gray(10 + i) for i in range(200)))
    assert [it.sequence for it in replies] == list(range(200))
    assert all(it.skipped or it.result.image_width == 10 + it.sequence for it in replies)
    assert any(it.skipped for it in replies)
    assert replies[-1].result


def test_a_camera_may_reuse_its_buffer(client):
    def frames():
        buffer = bytearray(JPEG)
        yield buffer
        buffer[:] = bytes(10)

    assert next(client.stream(frames())).result.detections


def test_bad_frames_do_not_end_it(server, connect):
    frames = [
        b"hello",
        PHOTO.with_name("absent.jpg"),
        spotter.Pixels(np.zeros((2, 2)), "gray"),
        spotter.Frame(JPEG, options={"model": "other"}),
        spotter.Pixels(None, "bgr"),
        spotter.Frame(JPEG, capture_time=time.time() * 1000),
        spotter.Frame(JPEG, capture_time="now"),
        spotter.Frame(JPEG, sequence=-1),
        PHOTO,
    ]
    *bad, good = connect(server.grpc).stream(frames, keep_every_frame=True)
    invalid = spotter.InvalidRequestError
    kinds = [invalid, FileNotFoundError, invalid, spotter.UnknownModelError, *[invalid] * 4]
    assert [type(it.error) for it in bad] == kinds
    assert good.result.detections[0].label == "person"


def test_wrong_use_ends_it(server, connect, client):
    with pytest.raises(spotter.InvalidRequestError, match="min_score"):
        next(connect(server.grpc).stream([JPEG], min_score="high"))
    with pytest.raises(TypeError, match="Pixels"):
        next(connect(server.grpc).stream([np.zeros((2, 2))]))
    with pytest.raises(TypeError, match="iterable of pictures"):
        next(client.stream("video.mp4"))
    assert list(connect(server.grpc).stream([])) == []


def test_the_cameras_error_follows_its_replies(server, connect):
    def frames():
        yield JPEG
        raise OSError("unplugged")

    replies = connect(server.grpc).stream(frames())
    assert next(replies).result
    with pytest.raises(OSError, match="unplugged"):
        next(replies)


def test_leaving_early_ends_the_call(scripted, connect):
    ended = threading.Event()

    def stream(messages, context):
        context.add_callback(ended.set)
        return map(answer, messages)

    for reply in connect(scripted(stream=stream)).stream(itertools.repeat(gray(1))):
        if reply.result:
            break
    assert ended.wait(PATIENCE)


def test_cancelling_a_task_stops_its_camera(server):
    async def main():
        answered, released = asyncio.Event(), asyncio.Event()

        async def frames():
            try:
                yield JPEG
                await asyncio.Future()
            finally:
                released.set()

        async def watch(client):
            async for _ in client.stream(frames()):
                answered.set()

        async with spotter.AsyncClient(server.grpc) as client:
            assert [it async for it in client.stream([JPEG]) if it.result]
            task = asyncio.create_task(watch(client))
            await answered.wait()
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled() and released.is_set()

    asyncio.run(main())


def test_closing_the_client_ends_it(server):
    client = spotter.Client(server.grpc)
    replies = client.stream(itertools.repeat(JPEG), keep_every_frame=True)
    next(replies)
    client.close()
    with pytest.raises(ValueError, match="closed"):
        list(replies)


@pytest.mark.parametrize("code", ["UNAVAILABLE", "CANCELLED", "OK"])
def test_unanswered_frames_are_sent_again(scripted, connect, code):
    answered = []

    def stream(messages, context):
        for message in itertools.islice(messages, 3):
            answered.append(message.request.frame.sequence)
            yield answer(message)
        next(messages, None)  # This one is lost.
        context.set_code(grpc.StatusCode[code])

    client = connect(scripted(stream=stream), retry_for=0)
    replies = client.stream(map(gray, range(1, 31)), keep_every_frame=True)
    assert [it.result.image_width for it in replies] == list(range(1, 31))
    assert answered == list(range(30))


@pytest.mark.parametrize(("keep", "most_read", "most_kept"), [(True, 8, 8), (False, 64, 1)])
def test_memory_is_bounded_while_nothing_is_answered(scripted, keep, most_read, most_kept):
    picture, read, is_back = bytes(1 << 20), [], threading.Event()

    def frames():
        for i in range(100):
            read.append(i)
            yield picture

    def stream(messages, context):
        if not is_back.is_set():
            context.abort(grpc.StatusCode.UNAVAILABLE, "away")
        return map(answer, messages)

    async def main(client):
        replies = client.stream(frames(), keep_every_frame=keep)
        first = asyncio.ensure_future(anext(replies))
        await asyncio.to_thread(until, lambda: len(read) >= most_read)
        await asyncio.sleep(0.2)
        assert len(read) <= most_read + 1
        # Besides those kept: a frame in the hands of this call, and of the one before it.
        assert tracemalloc.get_traced_memory()[0] < (most_kept + 3) * len(picture)
        is_back.set()
        return [await first] + [it async for it in replies]

    client = spotter.AsyncClient(scripted(stream=stream), retry_for=PATIENCE)
    tracemalloc.start()
    try:
        replies = asyncio.run(main(client))
    finally:
        tracemalloc.stop()
        asyncio.run(client.close())
    assert [it.sequence for it in replies] == list(range(100))
    assert all(it.result for it in replies) if keep else replies[-1].result


def test_a_slow_reader_gets_fresh_results(scripted):
    has_read, has_all = threading.Event(), threading.Event()

    def stream(messages, _):
        for message in messages:
            yield answer(message)

    def frames():
        yield gray(1)
        has_read.wait(PATIENCE)
        for width in range(2, 42):
            yield gray(width)
            time.sleep(0.02)
        has_all.set()

    with spotter.Client(scripted(stream=stream)) as client:
        replies = client.stream(frames())
        assert next(replies).result
        has_read.set()
        assert has_all.wait(PATIENCE)
        widths = [it.result.image_width for it in replies if it.result]
    assert widths[-1] == 41
    assert len(widths) < 20


def test_a_silent_server_times_out(scripted, connect):
    def stream(messages, _):
        yield from (answer(it) for it in messages if False)

    with pytest.raises(spotter.DeadlineError, match=r"within 0\.2 s"):
        list(connect(scripted(stream=stream), timeout=0.2).stream(itertools.repeat(gray(1))))


def test_a_silent_camera_does_not_time_out(server):
    def frames():
        yield gray(1)
        time.sleep(2.5)
        yield gray(2)

    with spotter.Client(server.grpc, timeout=2) as client:
        replies = client.stream(frames(), keep_every_frame=True)
        assert [it.result.image_width for it in replies] == [1, 2]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"timeout": 1, "retry_for": PATIENCE}, spotter.DeadlineError),
        ({"retry_for": 1}, spotter.UnavailableError),
    ],
)
def test_an_outage_does_not_pass_for_skips(scripted, connect, settings, error):
    def stream(_, context):
        context.abort(grpc.StatusCode.UNAVAILABLE, "away")

    replies = connect(scripted(stream=stream), **settings).stream(itertools.repeat(gray(1)))
    with pytest.raises(error, match="away"):
        next(replies)
