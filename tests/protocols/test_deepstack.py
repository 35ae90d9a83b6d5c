"""DeepStack's API, as its clients use it."""

import http.client
import io
import json
import subprocess
from urllib.parse import quote

import pytest
import requests
from conftest import ODD_LABEL, ODD_MODEL, PHOTO, TOKEN, counted, detect_natively
from deepstack.core import DeepstackException, DeepstackObject
from PIL import Image
from running_server import RunningServer

CORNERS = ("x_min", "y_min", "x_max", "y_max")
JPEG = PHOTO.read_bytes()
FORM = {"Content-Type": "multipart/form-data; boundary=b"}


def post(server, path="detection", image=JPEG, headers=None, **fields):
    url = f"http://{server.http}/v1/vision/{path}"
    return requests.post(url, data=fields, files={"image": image}, headers=headers)


def post_body(server, body, headers=FORM):
    return requests.post(f"http://{server.http}/v1/vision/detection", body, headers=headers)


def part(name, value):
    return b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n' % (name, value)


def labels(reply):
    assert reply.status_code == 200, reply.text
    return [it["label"] for it in reply.json()["predictions"]]


def assert_refused(reply, status, cause):
    assert reply.status_code == status
    assert reply.json()["success"] is False
    assert cause in reply.json()["error"]
    assert "predictions" not in reply.json()


def test_finds_what_detect_finds(server):
    expected = detect_natively(server, "--min-score", "0", "--max-detections", "37")
    before = counted(server, "OK")
    reply = post(server, min_confidence=0, max_detections=37).json()
    assert counted(server, "OK") == before + 1
    assert (reply["success"], reply["count"], reply["image_width"]) == (True, 37, 512)
    for found, native in zip(reply["predictions"], expected, strict=True):
        assert found["label"] == native["label"]
        assert found["confidence"] == pytest.approx(native["score"], abs=1e-5)
        for corner in CORNERS:
            assert isinstance(found[corner], int)
            assert found[corner] == pytest.approx(native["box"][corner], abs=0.505)


def test_serves_frigate(server):
    """It keeps its connection, and sends bare bytes and an empty key."""
    connection = http.client.HTTPConnection(server.http)
    for image, success in [(JPEG, True), (b"junk", False), (JPEG, True)]:
        body = part(b"api_key", b"") + part(b"image", image) + b"--b--\r\n"
        connection.request("POST", "/v1/vision/detection", body, FORM)
        reply = connection.getresponse()
        assert json.load(reply)["success"] == success
        assert not reply.will_close
    scores = [it["confidence"] for it in post(server, min_confidence=0).json()["predictions"]]
    assert len(scores) == 20
    assert scores == sorted(scores, reverse=True)


def test_has_deepstacks_default_threshold(server):
    """A piece of the photo, cut so that it scores between Spotter's default and DeepStack's."""
    for image in pieces_of_the_photo():
        scores = [
            it["confidence"]
            for it in post(server, image=image, min_confidence=0.25).json()["predictions"]
        ]
        if any(score < 0.4 for score in scores):
            assert len(labels(post(server, image=image))) == sum(score >= 0.4 for score in scores)
            return
    pytest.fail("no piece has a weak box")


def pieces_of_the_photo():
    for side in range(64, 512, 16):
        file = io.BytesIO()
        Image.open(PHOTO).crop((0, 0, side, 512)).save(file, "PNG")
        yield file.getvalue()


def test_serves_home_assistant(guarded):
    def detect(**options):
        host, port = guarded.http.split(":")
        return DeepstackObject(host, port, **options).detect(JPEG)

    assert detect(api_key=TOKEN, min_confidence=0.1)[0]["label"] == "couch"
    assert detect(api_key=TOKEN, custom_model="voc")[0]["label"] == "sofa"
    assert detect(api_key=TOKEN, min_confidence=1) == []
    with pytest.raises(DeepstackException, match="401"):
        detect()
    with pytest.raises(DeepstackException, match="404"):
        detect(api_key=TOKEN, custom_model="other")


def test_serves_blue_iris(server):
    url = f"http://{server.http}"
    assert requests.get(url).headers["Content-Type"].startswith("text/html")
    for path in ("status/ping", "server/status/ping", "status/updateavailable"):
        assert requests.get(f"{url}/v1/{path}").json()["success"]
    assert requests.post(f"{url}/v1/vision/custom/list").json()["models"] == ["builtin"]
    assert {"inferenceMs", "processMs", "analysisRoundTripMs"} < post(server).json().keys()


@pytest.mark.parametrize(
    ("content_type", "before", "after"),
    [
        (  # As .NET writes it.
            'multipart/form-data; boundary="a=b;c"',
            b"--a=b;c\r\nContent-Type: image/jpeg\r\nContent-Disposition: form-data; name=image; "
            b"filename=a.jpg; filename*=utf-8''a.jpg\r\n\r\n",
            b"\r\n--a=b;c--\r\n",
        ),
        (
            "Multipart/Form-Data;charset=utf-8;Boundary=b",
            b"A preamble\r\n--b \r\n"
            b'content-disposition:form-data;filename="x; name=y";name="image"\r\n\r\n',
            b"\r\n" + part(b"other", b"") + b"--b--",
        ),
    ],
)
def test_reads_forms_of_other_styles(server, content_type, before, after):
    reply = post_body(server, before + JPEG + after, {"Content-Type": content_type})
    assert labels(reply) == labels(post(server)) != []


@pytest.mark.parametrize("header", ["Expect: 100-continue", "Transfer-Encoding: chunked"])
def test_serves_curl(server, header):
    # Unanswered, it would wait for longer than it may run.
    options = ["--expect100-timeout", "100", "--max-time", "60", "-sH", header]
    url = f"http://{server.http}/v1/vision/detection"
    reply = subprocess.check_output(["curl", *options, "-F", f"image=@{PHOTO}", url])
    assert json.loads(reply)["predictions"][0]["label"] == "person"


def test_refuses_a_bad_request_and_says_why(server):
    before = counted(server, "INVALID_ARGUMENT")
    refusals = [
        (post(server, image=b""), "empty"),
        (post(server, image=b"text"), "JPEG"),
        *(
            (post(server, min_confidence=it), "min_confidence")
            for it in ("1.1", "-1", "nan", "\xff")
        ),
        (post(server, max_detections=0), "max_detections"),
        (post_body(server, b""), "no field named image"),
        (post_body(server, JPEG, {"Content-Type": "image/jpeg"}), "multipart/form-data"),
        (post_body(server, JPEG), "lacks the boundary"),
        (post_body(server, part(b"image", JPEG)), "cut off"),
        (post_body(server, b"--b\r\n\r\n\r\n--b--"), "no name"),
        (post_body(server, part(b"image", JPEG) * 2 + b"--b--"), '"image" twice'),
        (post(server, **{f"field{i}": "" for i in range(64)}), "over 64 fields"),
    ]
    for reply, cause in refusals:
        assert_refused(reply, 400, cause)
    assert counted(server, "INVALID_ARGUMENT") == before + len(refusals)
    assert_refused(post(server, "custom/%ff%0a<b>"), 404, r'unknown model "\xff\n<b>"')
    assert_refused(post(server, "face"), 404, "no such path")
    assert_refused(post(server, "custom/"), 404, "no such path")
    assert_refused(requests.get(f"http://{server.http}/v1/vision/detection"), 405, "POST")


def test_is_heard_refusing_a_client_that_is_still_sending(server):
    assert_refused(post(server, image=bytes(41 << 20)), 413, "40 MiB")
    assert_refused(post_body(server, (bytes(1 << 20) for _ in range(60))), 413, "40 MiB")
    assert_refused(post(server, "custom/list", image=bytes(20 << 20)), 400, "16384")


def test_needs_the_token_for_all_that_runs_or_names_a_model(guarded):
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    assert labels(post(guarded, f"custom/{quote(ODD_MODEL)}", headers=bearer)) == [ODD_LABEL]
    assert labels(post(guarded, api_key=TOKEN, headers={"Authorization": "Basic eDp5"}))
    for path in ("detection", "custom/other", "custom/list"):
        assert_refused(post(guarded, path, b""), 401, "api_key")
        assert_refused(post(guarded, path, b"", api_key=TOKEN[:-1]), 401, "wrong")
        assert_refused(post(guarded, path, b"", {"Authorization": "Bearer x"}), 401, "wrong")
    listed = requests.post(f"http://{guarded.http}/v1/vision/custom/list", {"api_key": TOKEN})
    assert listed.json()["models"] == ["voc", ODD_MODEL]
    assert TOKEN not in "".join(guarded.log)


@pytest.mark.parametrize(
    ("tls", "choice", "status"),
    [(True, "auto", 403), (True, "on", 200), (False, "off", 403)],
)
def test_is_no_way_around_tls(tmp_path, tls, choice, status):
    flags = [] if choice == "auto" else ["--http-detection", choice]
    if tls:
        certificate, key = str(tmp_path / "pem"), str(tmp_path / "key")
        make = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=box"]
        subprocess.run([*make, "-out", certificate, "-keyout", key], check=True)
        flags += ["--tls-cert", certificate, "--tls-key", key, "--tls-client-ca", certificate]
    with RunningServer(*flags) as server:
        assert post(server).status_code == status
        assert post(server, "custom/builtin").status_code == status
        assert post(server, "custom/list", b"").status_code == status
        assert requests.get(f"http://{server.http}/metrics").ok


def page_at(host):
    return {"Host": host, "Origin": f"http://{host}"}


@pytest.mark.parametrize(
    ("headers", "without_token", "with_token"),
    [
        ({"Host": "box.example.com"}, 200, 200),
        (page_at("192.168.1.7:8080"), 200, 200),
        (page_at("[::1]:8080"), 200, 200),
        (page_at("raspberrypi"), 200, 200),
        (page_at("Box.Local:8080"), 200, 200),
        ({"Origin": "https://proxy.example.com", "Sec-Fetch-Site": "same-origin"}, 200, 200),
        (page_at("rebound.example.com:8080"), 403, 200),
        (page_at("127.0.0.1.example.com"), 403, 200),
        ({"Origin": "https://example.com"}, 403, 403),
        ({"Origin": "null"}, 403, 403),
        ({"Host": "localhost:8080", "Origin": "http://localhost:3000"}, 403, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403, 403),
    ],
)
def test_serves_no_other_sites_page(server, guarded, headers, without_token, with_token):
    for path, image in [("detection", JPEG), ("custom/list", b"")]:
        assert post(server, path, image, headers).status_code == without_token
        assert post(guarded, path, image, headers, api_key=TOKEN).status_code == with_token


def test_shows_no_metrics_under_an_outside_name_on_loopback(server):
    headers = {"Host": "rebound.example.com"}
    assert_refused(requests.get(f"http://{server.http}/metrics", headers=headers), 403, "local")
    assert requests.get(f"http://{server.http}/readyz", headers=headers).ok


def test_takes_settings_from_the_query_unless_the_form_has_them(server):
    assert labels(post(server, "detection?min_confidence=0.99")) == []
    expected = [it["label"] for it in detect_natively(server, "--min-score", "0.5")]
    assert expected[0] == "person"
    assert labels(post(server, "detection?min_confidence=0.99", min_confidence=0.5)) == expected
    assert len(labels(post(server, "detection?min_confidence=0.001&max_detections=2"))) == 2
    assert_refused(post(server, "detection?min_confidence=40"), 400, "min_confidence")
