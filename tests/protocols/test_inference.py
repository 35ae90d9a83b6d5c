"""The Open Inference Protocol, as Triton's own client and messages see it."""

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from conftest import ODD_LABEL, ODD_MODEL, PHOTO, TOKEN, counted, detect_natively
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException


def inputs():
    image = triton.InferInput("image", [1], "BYTES")
    return [image.set_data_from_numpy(np.array([PHOTO.read_bytes()], dtype=object))]


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.grpc) as connected:
        yield connected


@pytest.fixture
def infer(server):
    """Sends the photo as typed contents, in a request that has the given fields instead."""

    def send(image=None, **fields):
        contents = {"bytes_contents": [PHOTO.read_bytes()]}
        usual = {"name": "image", "datatype": "BYTES", "shape": [1], "contents": contents}
        fields = {"model_name": "builtin", "inputs": [usual | (image or {})]} | fields
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        return stub.ModelInfer(service_pb2.ModelInferRequest(**fields))

    with grpc.insecure_channel(server.grpc) as channel:
        yield send


def test_describes_itself_and_its_models(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata().name == "spotter"
    assert client.is_model_ready("builtin", "1")
    assert not client.is_model_ready("builtin", "2")
    assert not client.is_model_ready("other")

    metadata = client.get_model_metadata("builtin")
    assert [(it.name, it.datatype, it.shape) for it in (*metadata.inputs, *metadata.outputs)] == [
        ("image", "BYTES", [1]),
        ("boxes", "FP32", [-1, 4]),
        ("scores", "FP32", [-1]),
        ("classes", "INT32", [-1]),
        ("labels", "BYTES", [-1]),
    ]
    config = client.get_model_config("builtin", as_json=True)["config"]
    assert [tuple(it.values()) for it in config["input"] + config["output"]] == [
        ("image", "TYPE_STRING", ["1"]),
        ("boxes", "TYPE_FP32", ["-1", "4"]),
        ("scores", "TYPE_FP32", ["-1"]),
        ("classes", "TYPE_INT32", ["-1"]),
        ("labels", "TYPE_STRING", ["-1"]),
    ]
    for describe in (client.get_model_metadata, client.get_model_config):
        with pytest.raises(InferenceServerException, match=r"NOT_FOUND.*this server has"):
            describe("other")
    with pytest.raises(InferenceServerException, match="UNIMPLEMENTED"):
        client.get_inference_statistics()


def test_finds_what_detect_finds(server, client):
    options = ["--min-score", "0", "--max-overlap-iou", "0.7", "--max-detections", "37"]
    expected = detect_natively(server, *options)
    before = counted(server, "OK")
    parameters = {"min_score": 0, "max_overlap_iou": 0.7, "max_detections": 37}
    reply = client.infer("builtin", inputs(), request_id="frame 7", parameters=parameters)
    assert counted(server, "OK") == before + 1
    assert reply.get_response().id == "frame 7"
    assert reply.as_numpy("boxes").shape == (37, 4)
    # The command rounds what it prints.
    corners = [[it["box"][key] for key in ("x_min", "y_min", "x_max", "y_max")] for it in expected]
    assert reply.as_numpy("boxes") == pytest.approx(np.array(corners), abs=0.006)
    assert reply.as_numpy("scores") == pytest.approx([it["score"] for it in expected], abs=1e-5)
    assert list(reply.as_numpy("classes")) == [it["class_id"] for it in expected]
    assert list(reply.as_numpy("labels")) == [it["label"].encode() for it in expected]


def test_gives_empty_tensors_for_an_empty_scene(client):
    reply = client.infer("builtin", inputs(), parameters={"min_score": 1})
    assert reply.get_response().raw_output_contents == [b""] * 4
    assert reply.as_numpy("boxes").shape == (0, 4)
    assert reply.as_numpy("labels").shape == (0,)


def test_gives_the_outputs_asked_for_and_ignores_tritons_parameters(server, client):
    outputs = [triton.InferRequestedOutput(name) for name in ("labels", "scores")]
    reply = client.infer(
        "builtin", inputs(), "1", outputs, sequence_id=5, priority=1, timeout=10_000_000
    )
    assert [it.name for it in reply.get_response().outputs] == ["labels", "scores"]
    expected = detect_natively(server)
    assert list(reply.as_numpy("labels")) == [it["label"].encode() for it in expected]


def test_takes_typed_contents(infer):
    tritons = {"triton_enable_empty_final_response": {"bool_param": True}}
    reply = infer(parameters=tritons | {"max_detections": {"int64_param": 1}})
    assert reply.raw_output_contents[3] == b"\6\0\0\0person"


def raw(*entries):
    return {"image": {"contents": None}, "raw_input_contents": entries}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"model_name": "other"}, "NOT_FOUND.*unknown model"),
        ({"model_version": "2"}, "NOT_FOUND.*unknown version"),
        ({"inputs": []}, "INVALID.*one input"),
        ({"image": {"name": "images"}}, "INVALID.*one input"),
        ({"image": {"datatype": "UINT8"}}, "INVALID.*must be BYTES"),
        ({"image": {"shape": [2]}}, "INVALID.*must be BYTES"),
        ({"image": {"parameters": {"shared_memory_region": {}}}}, "UNIMPLEMENTED.*shared_memory"),
        ({"raw_input_contents": [b""]}, "INVALID.*one entry"),
        (raw(), "INVALID.*one entry"),
        (raw(b""), "INVALID.*length"),
        (raw(b"\xff\xff\xff\xff"), "INVALID.*length"),
        (raw(b"\1\0\0\0ab"), "INVALID.*length"),
        (raw(b"\4\0\0\0text"), "INVALID.*JPEG"),
        ({"outputs": [{"name": "masks"}]}, "INVALID.*unknown output"),
        ({"outputs": [{"name": "boxes"}] * 2}, "INVALID.*twice"),
        (
            {"outputs": [{"name": "scores", "parameters": {"classification": {}}}]},
            "UNIMPLEMENTED.*classification",
        ),
        ({"parameters": {"min_scor": {"double_param": 0.5}}}, "INVALID.*unknown parameter"),
        ({"parameters": {"min_score": {"string_param": "0.5"}}}, "INVALID.*a number"),
        ({"parameters": {"min_score": {"double_param": float("nan")}}}, "INVALID.*min_score"),
        ({"parameters": {"max_detections": {"int64_param": -1}}}, "INVALID.*1 or more"),
        ({"parameters": {"max_detections": {"double_param": float("nan")}}}, "INVALID.*whole"),
        ({"id": "x" * 1025}, "INVALID.*1024"),
        ({"inputs": [{}] * 100_001}, "INVALID.*100000 fields"),
        ({"image": {"shape": [1] * 100_001}}, "INVALID.*100000 fields"),
    ],
)
def test_refuses_a_bad_request_and_says_why(infer, fields, cause):
    with pytest.raises(grpc.RpcError, match="(?s)" + cause):
        infer(**fields)


def test_needs_the_token_for_all_but_probes(guarded):
    client = triton.InferenceServerClient(guarded.grpc)
    assert client.is_server_live()
    assert client.is_server_ready()
    right = {"authorization": f"Bearer {TOKEN}"}
    for call, *arguments in [
        (client.get_server_metadata,),
        (client.is_model_ready, "voc"),
        (client.get_model_metadata, "voc"),
        (client.get_model_config, "voc"),
        (client.infer, "voc", inputs()),
    ]:
        assert call(*arguments, headers=right)
        for wrong in (None, {"authorization": "Bearer s3cret"}):
            with pytest.raises(InferenceServerException, match="UNAUTHENTICATED"):
                call(*arguments, headers=wrong)
    labels = client.infer(ODD_MODEL, inputs(), headers=right).as_numpy("labels")
    assert list(labels) == [ODD_LABEL.encode()]
