"""The browsers that the page and the reports are tested in. A module's tests share one of each.

Playwright drives only its own build of Firefox, so the stock one is driven through WebDriver BiDi, the W3C's protocol.
Neither browser can look up a name, so nothing that they do in the background leaves the machine.
"""

import base64
import io
import itertools
import json
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

PATIENCE_S = 60
PAPER_CM = {"A4": {"width": 21.0, "height": 29.7}, "Letter": {"width": 21.59, "height": 27.94}}

# Playwright itself turns off Chromium's background networking, updates and metrics.
_CHROMIUM_OPTIONS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.download.folderList": 2,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}
_CONTROL, _BACKSPACE = "\ue009", "\ue003"


@pytest.fixture(scope="module")
def chromium():
    """Playwright's `Browser`."""
    from playwright.sync_api import sync_playwright

    program = _find("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_CHROMIUM_OPTIONS)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """A `FirefoxTab`."""
    from websockets.sync.client import connect

    profile = tmp_path_factory.mktemp("firefox")
    with (
        _firefox_listening(profile) as address,
        connect(address, max_size=None, proxy=None, open_timeout=PATIENCE_S, ping_interval=None) as socket,
    ):
        yield FirefoxTab(socket, downloads=profile)


def sheets(pdf):
    """The text of each sheet of a printout, with single spaces between its words."""
    from pypdf import PdfReader

    return [" ".join(sheet.extract_text().split()) for sheet in PdfReader(io.BytesIO(pdf)).pages]


class FirefoxTab:
    """Its methods are named as those of Playwright's `Page`. Selectors are plain CSS."""

    def __init__(self, socket, downloads):
        self._downloads = downloads
        self.errors = []
        """What scripts have thrown, or logged as errors."""
        self._socket, self._ids = socket, itertools.count()
        self._send("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": "accept"}})
        self._send("session.subscribe", events=["log.entryAdded"])
        # In the first tab the address bar keeps the focus, without which a date cannot be typed.
        self._tab = {"context": self._send("browsingContext.create", type="tab")["context"]}

    def goto(self, url):
        self._send("browsingContext.navigate", **self._tab, url=url, wait="complete")

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", **self._tab, viewport=size)

    def evaluate(self, expression):
        return json.loads(self._run(f"JSON.stringify(({expression}) ?? null)")["value"])

    def wait_for_function(self, expression):
        _wait(lambda: self.evaluate(f"Boolean({expression})"), expression)

    def inner_text(self, selector):
        self._element(selector)
        return self.evaluate(f"{_query(selector)}.innerText")

    def click(self, selector):
        element = self._element(selector)
        self._run(f"{_query(selector)}.scrollIntoView({{block: 'center'}})")
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": element}}
        self._perform("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def fill(self, selector, text):
        """Type over what a box holds, or type the start of a menu's option."""
        self._element(selector)
        self._run(f"{_query(selector)}.focus()")
        select_all = [{"type": "keyDown", "value": _CONTROL}, *_strokes("a"), {"type": "keyUp", "value": _CONTROL}]
        self._perform("key", [*select_all, *_strokes(_BACKSPACE + text)])

    def type(self, keys):
        """Press keys, wherever the focus is."""
        self._perform("key", _strokes(keys))

    def download(self, selector, pattern):
        """Click on something, and give the path of the file that it saves."""
        before = set(self._downloads.glob(pattern))
        self.click(selector)
        _wait(lambda: any(path.stat().st_size for path in set(self._downloads.glob(pattern)) - before), "a download")
        return (set(self._downloads.glob(pattern)) - before).pop()

    def set_input_files(self, selector, path):
        self._send("input.setFiles", **self._tab, element=self._element(selector), files=[str(path)])

    def pdf(self, format="A4"):
        return base64.b64decode(self._send("browsingContext.print", **self._tab, page=PAPER_CM[format])["data"])

    def screenshot(self):
        return base64.b64decode(self._send("browsingContext.captureScreenshot", **self._tab, origin="document")["data"])

    def _element(self, selector):
        self.wait_for_function(_query(selector))
        return {"sharedId": self._run(_query(selector))["sharedId"]}

    def _perform(self, device, actions):
        self._send("input.performActions", **self._tab, actions=[{"type": device, "id": device, "actions": actions}])

    def _run(self, expression):
        outcome = self._send("script.evaluate", expression=expression, target=self._tab, awaitPromise=False)
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return outcome["result"]

    def _send(self, method, **parameters):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(PATIENCE_S))).get("id") != number:
            if message.get("params", {}).get("level") == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", f"{method}: {message['message']}"
        return message["result"]


@contextmanager
def _firefox_listening(profile):
    """Start Firefox on a free loopback port, and give the address of its session."""
    preferences = _FIREFOX_PREFERENCES | {"browser.download.dir": str(profile)}
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    program = _find("firefox-esr", "firefox")
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            server = profile / "WebDriverBiDiServer.json"
            _wait(lambda: server.exists() and server.stat().st_size, "Firefox to start")
            yield "ws://{ws_host}:{ws_port}/session".format_map(json.loads(server.read_text()))
        finally:
            process.terminate()


def _find(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[-1]} is not on the PATH")


def _wait(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def _query(selector):
    return f"document.querySelector({json.dumps(selector)})"


def _strokes(keys):
    return [{"type": motion, "value": key} for key in keys for motion in ("keyDown", "keyUp")]
