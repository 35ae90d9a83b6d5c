"""The page, in headless Chromium. SPOTTER_SCREENSHOT names a file for the docs' picture of it."""

import base64
import io
import os
import shutil

import pytest
from conftest import ODD_LABEL, ODD_MODEL, PHOTO, TOKEN, counted, detect_natively
from PIL import Image
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

DROP = """
const [name, type, base64] = arguments;
const dataTransfer = new DataTransfer();
const bytes = Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
dataTransfer.items.add(new File([bytes], name, {type}));
document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
"""


class Page:
    def __init__(self, browser, server):
        self.browser = browser
        browser.get(f"http://{server.http}/")
        browser.get_log("browser")

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def wait(self, condition):
        WebDriverWait(self.browser, 60, poll_frequency=0.05).until(lambda _: condition())

    def await_text(self, selector, text):
        self.wait(lambda: text.lower() in self[selector].text.lower())

    def drop(self, name, file, media_type="image/jpeg"):
        self.browser.execute_script(DROP, name, media_type, base64.b64encode(file).decode())

    def corners(self):
        """Of the strongest box as it is drawn, in pixels of the photo."""
        box, picture = self.all(".box")[-1].rect, self["#picture"].rect
        x, y = box["x"] - picture["x"], box["y"] - picture["y"]
        corners = (x, y, x + box["width"], y + box["height"])
        return [corner * 512 / picture["width"] for corner in corners]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in [
        "--headless",
        "--no-sandbox",  # Containers have no user namespaces for it.
        "--disable-dev-shm-usage",
        "--disable-gpu",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        "--force-device-scale-factor=1.5",
        "--window-size=900,740",
    ]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as driver:
        yield driver


def test_draws_the_boxes_and_the_times(browser, server):
    expected = detect_natively(server, "--min-score", "0.05")
    page = Page(browser, server)
    page["#file"].send_keys(str(PHOTO))
    page.await_text("#caption", "astronaut.jpg")
    shown = [f"{it['label']} {it['score']:.2f}" for it in expected if it["score"] >= 0.25]
    assert [it.text for it in reversed(page.all(".box"))] == shown
    assert page.corners() == pytest.approx(list(expected[0]["box"].values()), abs=2)
    times = dict(it.text.split("\n") for it in page.all("#stages li"))
    assert list(times) == ["queue", "decode", "preprocess", "network", "postprocess"]
    assert float(times["network"].removesuffix(" ms")) > 0
    if file := os.environ.get("SPOTTER_SCREENSHOT"):
        Image.open(io.BytesIO(browser.get_screenshot_as_png())).save(file, quality=85)

    page["#threshold"].send_keys(Keys.HOME)
    assert len(page.all(".box")) == len(page.all("#objects li")) == len(expected) > 1
    page["#threshold"].send_keys(Keys.END)
    assert (page["#count"].text, page.all(".box")) == ("0", [])

    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert {it["name"].split("/")[2] for it in loaded} == {server.http}
    assert browser.get_log("browser") == []


@pytest.mark.parametrize(("kind", "orientation"), [("jpeg", 6), ("bmp", 1)])
def test_places_boxes_on_turned_pictures_and_other_formats(browser, server, kind, orientation):
    page = Page(browser, server)
    picture = Image.open(PHOTO).crop((0, 0, 512, 480)).rotate(90 * (orientation == 6), expand=True)
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    picture.save(file, kind, exif=exif, quality=95)
    page.drop("photo", file.getvalue(), "image/jpeg")  # As for any file that is named .jpg.
    page.await_text("#caption", "512 \N{MULTIPLICATION SIGN} 480")
    # It is cropped and compressed anew, but a wrong turn would move the box by 100 pixels.
    assert page.corners() == pytest.approx(list(detect_natively(server)[0]["box"].values()), abs=40)


def test_asks_for_the_token_and_keeps_names_as_text(browser, guarded, tmp_path):
    page = Page(browser, guarded)
    page.await_text("#error", "needs a token")
    page["#token"].send_keys("guess", Keys.ENTER)
    page.await_text("#error", "wrong")
    page["#token"].clear()
    page["#token"].send_keys(TOKEN, Keys.ENTER)
    page.wait(lambda: not page["#notice"].is_displayed())

    Select(page["#model"]).select_by_visible_text(ODD_MODEL)
    page["#file"].send_keys(str(shutil.copy(PHOTO, tmp_path / "<b>&amp;.jpg")))
    page.await_text("#caption", "<b>&amp;.jpg")
    assert page.all(".box")[-1].text.startswith(ODD_LABEL)
    assert page["#objects .name"].text == ODD_LABEL
    page.drop("<u>notes", b"text")
    page.await_text("#error", "cannot read <u>notes")
    assert page.all("b, i, u, img[onerror]") == []


def test_follows_the_webcam_until_it_is_stopped(browser, server):
    page = Page(browser, server)
    before = counted(server, "OK")
    page["#webcam"].click()
    page.await_text("#caption", "Webcam")
    page.wait(lambda: counted(server, "OK") >= before + 3)
    page["#webcam"].click()
    assert page["#webcam"].get_dom_attribute("aria-pressed") == "false"
    assert not page["#notice"].is_displayed()


def test_another_sites_page_runs_nothing(browser, server, guarded):
    before = counted(server, "PERMISSION_DENIED")
    browser.execute_cdp_cmd("Page.setBypassCSP", {"enabled": True})
    try:
        Page(browser, guarded)
        script = "return fetch(arguments[0], {method: 'POST', mode: 'no-cors'}).then(() => 0)"
        browser.execute_script(script, f"http://{server.http}/v1/vision/detection")
    finally:
        browser.execute_cdp_cmd("Page.setBypassCSP", {"enabled": False})
    assert counted(server, "PERMISSION_DENIED") == before + 1
