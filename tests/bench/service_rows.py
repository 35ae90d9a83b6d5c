"""The rows that measure the server as a service. Each yields its lines of the summary."""

import itertools
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import frames
import numpy as np
import open_vino_process
import peers
from caller import STAGES, Caller, request_for, stage_milliseconds
from contest import Contest, print_row, print_table
from programs import Server, bench, cpu_seconds, megabytes, serve
from speed_rows import Summary, family_of, ratios_text, spotter_network

LOAD = 0.7
CALLS_UNDER_LOAD = 500
QUIET_SECONDS = [1, 2, 3]
SLOW_CAMERA_HERTZ = 5
SLOW_CAMERA_FRAMES = 15


def jpeg_requests(contest: Contest) -> list[bytes]:
    return [request_for(frame) for frame in frames.load(contest.pictures)]


def thread_counts(contest: Contest) -> list[int]:
    return [1, 2][: len(contest.cores)]


def flood(server: Server, requests: list[bytes], clients: int, seconds: float) -> tuple[int, float]:
    """Keeps so many calls in progress. Returns how many were made, and in how many seconds."""
    call = Caller(server.address)
    start = time.perf_counter()

    def keep_calling(_: int) -> int:
        count = 0
        while count < len(requests) or time.perf_counter() < start + seconds:
            call(requests[count % len(requests)])
            count += 1
        return count

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(keep_calling, range(clients))), time.perf_counter() - start


def pace(server: Server, requests: list[bytes], hertz: float, count: int) -> list[float]:
    """Calls evenly, as a camera does. Each time runs from when its frame was due."""
    call = Caller(server.address)
    start = time.perf_counter()
    milliseconds = []
    for i in range(count):
        due = start + i / hertz
        time.sleep(max(due - time.perf_counter(), 0))
        call(requests[i % len(requests)])
        milliseconds.append(1000 * (time.perf_counter() - due))
    return milliseconds


def threads(contest: Contest) -> Summary:
    """two threads on two cores against one on one"""
    if len(contest.cores) < 2:
        yield "Two threads", "not measured: there is one core"
        return
    columns = ["Frames a second, 1", "2", "Ratio", "A lone network, 1", "2", "Ratio"]
    print_table("Two threads", "Model", *columns)
    requests = jpeg_requests(contest)

    def throughput(server: Server, cores: int) -> peers.Timer:
        def measure(seconds: float) -> float:
            with contest.on_cores(cores):
                count, elapsed = flood(server, requests, 2 * cores, 2 * seconds)
            return count / elapsed

        return measure

    def lone(model: Path, cores: int) -> peers.Timer:
        def measure(seconds: float) -> float:
            with contest.on_cores(cores):
                return spotter_network(model, threads=cores)(seconds)

        return measure

    rates, networks = {}, {}
    for model in contest.model_files("yolox_nano", "yolov8n_f32"):
        flags = ["--model", str(model), "--threads"]
        with serve(*flags, "1") as single, contest.on_cores(2), serve(*flags, "2") as double:
            timers = {"rate 1": throughput(single, 1), "rate 2": throughput(double, 2)}
            timers |= {"lone 1": lone(model, 1), "lone 2": lone(model, 2)}
            rate_1, rate_2, lone_1, lone_2 = contest.interleave(timers).values()
        rates[model.stem], networks[model.stem] = rate_2 / rate_1, lone_1 / lone_2
        print_row(model.stem, rate_1, rate_2, rate_2 / rate_1, lone_1, lone_2, lone_1 / lone_2)
    yield "Two threads, throughput", ratios_text(rates)
    yield "Two threads, a lone frame's network", ratios_text(networks)


def overhead(contest: Contest) -> Summary:
    """a call's time outside its four stages"""
    picture = frames.load(contest.pictures)[0].to_bgr()
    small = frames.encode(cv2.resize(picture, (96, 54)), "jpeg")
    with serve("--threads", "1") as server, tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(small.data)
        usual = statistics.median(
            reply["latency_ms"] - sum(reply["timing_ms"][stage] for stage in STAGES)
            for reply in server.detect([Path(file.name)] * 2000)
        )
        yield "gRPC and scheduling, small picture, C++ client", f"{usual:.2f} ms"
        call = Caller(server.address)

        def outside_stages(request: bytes, quiet: float = 0) -> float:
            time.sleep(quiet)
            start = time.perf_counter()
            reply = call(request)
            return 1000 * (time.perf_counter() - start) - sum(stage_milliseconds(reply))

        for name, frame in (
            ("small picture", small),
            ("1080p NV12", frames.encode(picture, "nv12")),
        ):
            usual = statistics.median(map(outside_stages, [request_for(frame)] * 500))
            yield f"The same, {name}, Python client", f"{usual:.2f} ms"
        worst = max(outside_stages(request_for(small), quiet) for quiet in QUIET_SECONDS)
        yield "The same, small picture, after 1 to 3 s of quiet", f"at most {worst:.2f} ms"


def tail(contest: Contest) -> Summary:
    """p99 against the median, with evenly spaced calls at 70% of full load"""
    requests = jpeg_requests(contest)
    for model in contest.model_files("yolox_nano"):
        with serve("--model", str(model), "--threads", "1") as server:
            flood(server, requests, 2, 0)
            count, elapsed = flood(server, requests, 2, 2)
            times = pace(server, requests, LOAD * count / elapsed, CALLS_UNDER_LOAD)
        median, p99 = np.percentile(times, [50, 99])
        text = f"{p99 / median:.2f}x the median: {p99:.1f} and {median:.1f} ms"
        yield f"p99 at {LOAD:.0%} of full load, {model.stem}", text


def memory(contest: Contest) -> Summary:
    """resident memory against a Python process with the usual pipeline on OpenVINO"""
    for model in contest.model_files("yolov8n_f32"):
        with serve("--model", str(model), "--threads", "1") as server:
            flood(server, jpeg_requests(contest), 2, 1)
            ours = megabytes(server.pid, "VmRSS")
            job = {"family": family_of(server), "pictures": str(contest.pictures)}
        with open_vino_process.start(model, bench(model, 0)["input_shape"], **job) as (pid, timer):
            timer(1)
            theirs = megabytes(pid, "VmRSS")
        text = f"{ours / theirs:.2f} of OpenVINO's process: {ours:.0f} and {theirs:.0f} MB"
        yield f"Resident memory, {model.stem}", text


def idle(contest: Contest) -> Summary:
    """CPU time with no calls, and for each frame of a slow camera"""
    requests = jpeg_requests(contest)
    for model, cores in itertools.product(
        contest.model_files("yolox_nano"), thread_counts(contest)
    ):
        with (
            contest.on_cores(cores),
            serve("--model", str(model), "--threads", str(cores)) as server,
        ):
            flood(server, requests, 2 * cores, 0)
            start = cpu_seconds(server.pid)
            count, _ = flood(server, requests, 2 * cores, 1)
            after_flood = cpu_seconds(server.pid)
            pace(server, requests, SLOW_CAMERA_HERTZ, SLOW_CAMERA_FRAMES)
            after_camera = cpu_seconds(server.pid)
            time.sleep(max(QUIET_SECONDS))
            share = (cpu_seconds(server.pid) - after_camera) / max(QUIET_SECONDS)
        busy = 1000 * (after_flood - start) / count
        slow = 1000 * (after_camera - after_flood) / SLOW_CAMERA_FRAMES
        where = f"{model.stem}, `--threads {cores}`"
        yield f"Idle, {where}", f"{share:.2%} of a core"
        text = f"{slow / busy:.2f}x that at full load: {slow:.1f} and {busy:.1f} ms"
        yield f"CPU time of a frame at {SLOW_CAMERA_HERTZ} a second, {where}", text


def stages(contest: Contest) -> Summary:
    """a call's time by stage, the time to start, and peak memory"""
    columns = [*map(str.capitalize, STAGES), "Whole call", "Peak MB"]
    print_table("The server, on 1080p JPEG", "Model", "Threads", *columns)
    files = sorted(contest.pictures.glob("*.jpg"))
    models = {path.stem: ["--model", str(path)] for path in contest.model_files() if contest.models}
    for (name, flags), cores in itertools.product(
        (models or {"built-in": []}).items(), thread_counts(contest)
    ):
        starts = []
        with contest.on_cores(cores):
            for _ in range(contest.rounds):
                with serve(*flags, "--threads", str(cores)) as server:
                    starts.append(1000 * server.seconds_to_ready)
            with serve(*flags, "--threads", str(cores)) as server:
                replies = server.detect(files * 15)
                flood(server, jpeg_requests(contest), 2 * cores, 1)
                peak = megabytes(server.pid, "VmHWM")
        times = [[reply["timing_ms"][stage] for reply in replies] for stage in STAGES]
        times.append([reply["latency_ms"] for reply in replies])
        print_row(name, cores, *map(statistics.median, times), round(peak))
        yield f"Ready after, {name}, `--threads {cores}`", f"{statistics.median(starts):.0f} ms"
