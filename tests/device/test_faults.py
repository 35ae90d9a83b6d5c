"""The real server on an OpenCL device, whose driver misbehaves on demand."""

import json
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from float_model import write_float_builtin
from running_server import RunningServer, metric, until

PHOTO = Path(__file__).parents[2] / "docs/images/astronaut.jpg"


@pytest.fixture
def faults(tmp_path, monkeypatch):
    folder = tmp_path / "faults"
    folder.mkdir()
    monkeypatch.setenv("FAULTS", str(folder))
    monkeypatch.setenv("LD_PRELOAD", os.environ["FAULTY_DRIVER"])
    return folder


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Flags for a float model on a canvas that an emulated device runs quickly."""
    folder = tmp_path_factory.mktemp("small")
    (folder / "small.yaml").write_text(f"file: {write_float_builtin(folder)}\nsize: 96\n")
    return ["--config", str(folder / "small.yaml"), "--cache-dir", str(folder / "cache")]


def ask(server, *command):
    call = ["spotter", *command, "--server", server.grpc, "--json", "--timeout", "300"]
    return json.loads(subprocess.check_output(call))


def best_box(server):
    # As large as the canvas, since the CPU and the device round differently when they resize.
    face = ("--region", "176,64,96,96")
    found = ask(server, "detect", PHOTO, *face, "--min-score", "0.02")["detections"][0]
    return [found["class_id"], 100 * found["score"], *found["box"].values()]


def counts(server):
    return [
        metric(server, f"spotter_device_{name}")
        for name in ("up", "frames_total", "fallbacks_total")
    ]


def device(server):
    return ask(server, "models")["device"]


def await_log(server, text):
    until(lambda: text in "".join(server.log))


@pytest.fixture(scope="module")
def expected(small):
    with RunningServer(*small, "--exact") as server:
        assert counts(server) == [1, 0, 0]
        return pytest.approx(best_box(server), abs=0.05)


@pytest.mark.parametrize("fault", ["error", "hang"])
def test_a_frame_is_finished_on_the_cpu(faults, small, expected, fault):
    with RunningServer(*small, "--exact", "--device", "opencl") as server:
        assert best_box(server) == expected
        assert device(server).startswith("opencl (")
        assert counts(server) == [1, 1, 0]

        (faults / fault).touch()
        assert best_box(server) == expected
        assert best_box(server) == expected
        assert counts(server) == [0, 1, 2]
        assert re.fullmatch(r"cpu \(.*\), since opencl \(.*\) failed", device(server))
        await_log(server, "the CPU takes over")
        assert server.stop() == 0


def test_a_device_that_wakes_up_is_used_again(faults, small, expected):
    with RunningServer(*small, "--exact", "--device", "opencl") as server:
        best_box(server)
        (faults / "hang").touch()
        best_box(server)
        (faults / "hang").unlink()
        await_log(server, "back in use")
        assert best_box(server) == expected
        assert counts(server) == [1, 2, 1]


def test_models_that_were_reloaded_during_a_hang_return_to_the_device(faults, small):
    with RunningServer(*small, "--exact", "--device", "opencl") as server:
        (faults / "hang").touch()
        best_box(server)
        server.process.send_signal(signal.SIGHUP)
        await_log(server, "reloaded")
        (faults / "hang").unlink()
        until(lambda: metric(server, "spotter_model_reloads_total") == 2)
        assert device(server).startswith("opencl (")


def test_a_hang_while_loading_does_not_hold_up_a_stop(faults, small):
    flags = [*small, "--exact", "--device", "opencl"]
    with RunningServer(*flags) as server:
        (faults / "hang").touch()
        server.process.send_signal(signal.SIGHUP)
        until((faults / "hung").exists)
        assert server.stop() == 0

    (faults / "hung").unlink()
    starting = subprocess.Popen(
        ["spotter-server", "--grpc=127.0.0.1:0", "--http=127.0.0.1:0", *flags]
    )
    until((faults / "hung").exists)
    starting.terminate()
    assert starting.wait(timeout=30) == 0


def test_one_thread_keeps_several_frames_in_flight(faults, small, expected):
    (faults / "slow").touch()
    with RunningServer(*small, "--exact", "--device", "opencl", "--threads", "1") as server:
        with ThreadPoolExecutor(5) as pool:
            assert list(pool.map(best_box, [server] * 15)) == [expected] * 15
        assert counts(server) == [1, 15, 0]
        assert metric(server, "spotter_device_batches_total") < 15


def test_the_cache_may_be_damaged_or_unwritable(small, expected):
    flags = [*small, "--exact", "--device", "opencl"]
    RunningServer(*flags).stop()
    entries = list(Path(small[-1]).iterdir())
    assert entries
    written = [entry.stat().st_mtime_ns for entry in entries]
    RunningServer(*flags).stop()
    assert [entry.stat().st_mtime_ns for entry in entries] == written

    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-100] + bytes(100 * [7]))
    for cache in (small[-1], entries[0] / "under a file"):
        with RunningServer(*flags, "--cache-dir", str(cache)) as server:
            assert best_box(server) == expected
            assert counts(server) == [1, 1, 0]


def test_the_built_in_model_runs_on_the_device(tmp_path):
    (tmp_path / "small.yaml").write_text("size: 96\n")
    flags = ["--config", str(tmp_path / "small.yaml"), "--cache-dir", str(tmp_path / "cache")]
    with RunningServer(*flags, "--device", "opencl") as server:
        assert ask(server, "detect", PHOTO, "--label", "person")["detections"]
        assert counts(server) == [1, 1, 0]


def test_a_device_that_computes_wrongly_is_refused(faults, small):
    (faults / "wrong").touch()
    with pytest.raises(RuntimeError, match=r"differ from the CPU's|NaN"):
        RunningServer(*small, "--exact", "--device", "opencl")


def test_with_no_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    with pytest.raises(RuntimeError, match="--device: no OpenCL driver is installed"):
        RunningServer("--device", "opencl")
    with RunningServer("--device", "auto") as server:
        await_log(server, "): no OpenCL driver is installed")


def test_auto_takes_no_emulated_device(tmp_path, monkeypatch):
    (tmp_path / "pocl.icd").write_text("libpocl.so.2\n")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    with RunningServer("--device", "auto") as server:
        await_log(server, "no OpenCL driver has a usable GPU")
        assert device(server).startswith("cpu")


def test_auto_declines_a_slow_gpu_after_tuning_it(faults, small):
    (faults / "gpu").touch()
    with RunningServer(*small, "--exact", "--device", "auto") as server:
        await_log(server, "ms on the CPU, with like results")
        assert device(server).startswith("cpu")
