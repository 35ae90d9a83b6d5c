"""The rows that race Spotter against the peers. Each yields its lines of the summary."""

import itertools
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import frames
import numpy as np
import open_vino_process
import peers
from caller import Caller, boxes_of, request_for
from contest import Contest, print_row, print_table
from pipelines import FAMILIES, Family, Pipeline, agreement
from programs import Server, bench, serve

Summary = Iterator[tuple[str, str]]

PIPELINE_MODELS = [
    "yolox_nano",
    "yolov8n_f32",
    "yolov8n_qdq_int8",
    "yolo11n_320_f32",
    "nanodet_m_320",
    "dilated_in",
]
RUNTIMES: dict[str, Callable[[Path, frames.Array], peers.Network]] = {
    "ONNX Runtime": peers.onnx_runtime,
    "OpenVINO": peers.open_vino,
    "MNN": peers.mnn,
}
# A peer that is this much slower than another in a short trial cannot be the fastest.
OUT_OF_THE_RACE = 1.5
# With fewer boxes in common, one side is not doing the work.
LEAST_AGREEMENT = 0.4


def ratios_text(ratios: Mapping[str, float]) -> str:
    mean = statistics.geometric_mean(ratios.values())
    worst = min(ratios, key=ratios.__getitem__)
    return f"geometric mean {mean:.2f}x, least {ratios[worst]:.2f}x ({worst})"


def family_of(server: Server) -> str:
    family = str(server.ask("models")[0]["family"])
    if family not in FAMILIES:
        raise RuntimeError(f"the peers have no pipeline for {family}, only {', '.join(FAMILIES)}")
    return family


def load_peers(model: Path) -> dict[str, peers.Network]:
    """The runtimes that can run the model."""
    picture = np.random.default_rng(1).random(bench(model, 0)["input_shape"], dtype=np.float32)
    networks = {}
    for name, load in RUNTIMES.items():
        try:
            network = load(model, picture)
            if not network.run():
                raise RuntimeError("it gives no outputs")
            networks[name] = network
        except (RuntimeError, SystemError) as error:
            print(f"{name} sits out {model.stem}: {str(error)[:200]}", file=sys.stderr)
    return networks


def trial(networks: Mapping[str, peers.Network]) -> tuple[dict[str, float], list[str]]:
    """A rough time for each, and the names of those that may be the fastest."""
    times = {name: peers.timer_of(network.run)(0) for name, network in networks.items()}
    return times, [name for name in times if times[name] < OUT_OF_THE_RACE * min(times.values())]


def timer_over(inputs: Sequence[Any], run: Callable[[Any], object]) -> peers.Timer:
    """Takes the next input in each round, so that all contestants have the same one."""
    turns = itertools.cycle(inputs)
    return lambda seconds: peers.timer_of(partial(run, next(turns)))(seconds)


def spotter_network(model: Path, *flags: str, threads: int = 1) -> peers.Timer:
    return lambda seconds: float(bench(model, seconds, *flags, threads=threads)["median_ms"])


def race_pipelines(
    contest: Contest,
    pictures: list[frames.Frame],
    call: Caller,
    networks: Mapping[str, peers.Network],
    family: Family,
) -> Iterator[tuple[str, float, float, str, float]]:
    """For each kind of peer pipeline: its name, Spotter's time, the fastest peer's time and name,
    and the share of boxes that those two have in common."""
    kinds = ["usual", "tuned"] if pictures[0].format == "jpeg" else ["usual"]
    rivals = {
        f"{kind} {name}": Pipeline(network, family, pictures[0], tuned=kind == "tuned")
        for kind in kinds
        for name, network in networks.items()
    }
    requests = [request_for(picture) for picture in pictures]
    timers = {name: timer_over(pictures, pipeline) for name, pipeline in rivals.items()}
    times = contest.interleave({"Spotter": timer_over(requests, call)} | timers)
    for kind in kinds:
        time, fastest = min((times[f"{kind} {name}"], name) for name in networks)
        common = statistics.mean(
            agreement(boxes_of(call(request)), rivals[f"{kind} {fastest}"](picture))
            for request, picture in zip(requests, pictures, strict=True)
        )
        if common < LEAST_AGREEMENT:
            raise RuntimeError(f"Spotter and {fastest} have only {common:.0%} of boxes in common")
        yield kind, times["Spotter"], time, fastest, common


def pipeline(contest: Contest) -> Summary:
    """from picture to boxes, against the usual and the tuned pipelines"""
    columns = ["Picture", "Pipeline", "Spotter", "Peer", "Fastest peer", "Same boxes", "Ratio"]
    print_table("From picture to boxes", "Model", *columns)
    sets = {
        f"{size} {format_name.upper()}": frames.load(contest.pictures, size, format_name)
        for size, format_name in itertools.product(contest.sizes, contest.formats)
    }
    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    for model in contest.model_files(*PIPELINE_MODELS):
        loaded = load_peers(model)
        networks = {name: loaded[name] for name in trial(loaded)[1]}
        with serve("--model", str(model), "--threads", "1") as server:
            family, call = family_of(server), Caller(server.address)
            for name, pictures in sets.items():
                race = race_pipelines(contest, pictures, call, networks, FAMILIES[family])
                for kind, ours, theirs, peer, common in race:
                    ratio = theirs / ours
                    print_row(model.stem, name, kind, ours, theirs, peer, f"{common:.0%}", ratio)
                    ratios[f"{name} to boxes, against the {kind} pipeline"][model.stem] = ratio
    for measure, by_model in ratios.items():
        yield measure, ratios_text(by_model)


def network(contest: Contest) -> Summary:
    """the whole graph at full size, against the fastest peer"""
    print_table("The network alone", "Model", "Spotter", *RUNTIMES, "Ratio")
    ratios = {}
    for model in contest.model_files():
        networks = load_peers(model)
        rough, contenders = trial(networks)
        timers = {name: peers.timer_of(networks[name].run) for name in contenders}
        times = contest.interleave({"Spotter": spotter_network(model)} | timers)
        ratios[model.stem] = min(times[name] for name in contenders) / times["Spotter"]
        cells = {name: f"about {time:.0f}" for name, time in rough.items()} | times
        columns = [cells.get(name, "fails") for name in ("Spotter", *RUNTIMES)]
        print_row(model.stem, *columns, ratios[model.stem])
    yield "The network alone, against the fastest peer", ratios_text(ratios)


def avx2(contest: Contest) -> Summary:
    """the same against OpenVINO, with both limited to AVX2"""
    print_table("The network alone, on AVX2", "Model", "Spotter", "OpenVINO", "Ratio")
    ratios = {}
    for model in contest.model_files():
        shape = bench(model, 0)["input_shape"]
        with open_vino_process.start(model, shape, avx2=True) as (_, timer):
            timers = {"OpenVINO": timer, "Spotter": spotter_network(model, "--max-isa", "avx2")}
            theirs, ours = contest.interleave(timers).values()
        ratios[model.stem] = theirs / ours
        print_row(model.stem, ours, theirs, theirs / ours)
    yield "The network alone on AVX2, against OpenVINO", ratios_text(ratios)
