"""`ctl ui` and a headless Chromium to look at it with, for the web view's tests and its benchmark."""

import json
import os
import select
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from typing import Any, Iterator
from urllib.request import ProxyHandler, build_opener

from tools.rig.cluster import PATIENCE_S, Cluster, wait_for

# It resolves no name and updates nothing, so it reaches only loopback. Its sandbox does not work as root.
FLAGS = ["--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
         "--no-first-run", "--no-proxy-server", "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--disable-extensions", "--disable-breakpad", "--password-store=basic",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
FIND = """const find = (selector, text) => [...document.querySelectorAll(selector)]
    .find((element) => element.textContent.includes(text) && !element.disabled);"""


@contextmanager
def serving(cluster: Cluster, *options: Any) -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
    """Runs `ctl OPTIONS ui`, and gives its URL and its process."""
    command = [str(cluster.programs / "ctl"), *map(str, options), "ui", "--no-open"]
    with subprocess.Popen(command, env=cluster.environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip(), process
        finally:
            process.send_signal(signal.SIGINT)
            status = process.wait(PATIENCE_S)
    if status != 0:
        raise RuntimeError(f"ctl ui gave {status}")


def read(url: str, method: str, **request: Any) -> Any:
    """Makes one of the page's calls, without a browser."""
    with build_opener(ProxyHandler({})).open(f"{url}read/{method}", json.dumps(request).encode()) as answer:
        return json.load(answer)


def run(url: str, *words: str) -> str:
    """Runs one of the page's commands. Its output is followed by a NUL and its exit status."""
    with build_opener(ProxyHandler({})).open(f"{url}run", json.dumps(words).encode()) as answer:
        return str(answer.read().decode())


class Browser:
    """One tab, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self) -> None:
        self.home = tempfile.TemporaryDirectory(prefix="paddock-browser-", ignore_cleanup_errors=True)
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *FLAGS,
             f"--user-data-dir={self.home.name}/profile"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": os.environ["PATH"], "HOME": self.home.name})
        self.unread = b""
        self.calls = self.loads = 0
        self.session: dict[str, str] = {}
        self.errors: list[str] = []  # uncaught exceptions, and what the page's policy refused
        self.requested: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.emulate()

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE_S)
        self.home.cleanup()

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            is_ready = select.select([self.process.stdout], [], [], 2 * PATIENCE_S)[0]
            piece = os.read(self.process.stdout.fileno(), 1 << 20) if is_ready else b""
            if not piece:
                raise RuntimeError("Chromium does not answer")
            self.unread += piece
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        self.note(message.get("method"), message.get("params"))
        return message

    def note(self, event: str, details: Any) -> None:
        if event == "Runtime.exceptionThrown":
            self.errors.append(json.dumps(details["exceptionDetails"]))
        elif event == "Log.entryAdded" and details["entry"]["source"] == "security":
            self.errors.append(details["entry"]["text"])
        elif event == "Runtime.executionContextCreated":
            self.loads += 1
        elif event == "Network.requestWillBeSent":
            self.requested.append(details["request"]["url"])

    def call(self, method: str, **parameters: Any) -> Any:
        assert self.process.stdin
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.calls:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=f"{{{FIND} {expression}}}", returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def emulate(self, width: int = 1360, height: int = 900, scheme: str = "light") -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, url: str) -> None:
        """The page is not loaded anew if only its fragment differs."""
        self.call("Page.navigate", url=url)

    def reload(self) -> None:
        before = self.loads
        self.call("Page.reload")
        while self.loads == before:
            self.receive()

    def texts(self, selector: str) -> list[str]:
        """The text of each element as it is shown, on one line."""
        found = self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                              ".map((each) => each.innerText ?? '')")
        return [" ".join(text.split()) for text in found]

    def attributes(self, selector: str, name: str) -> list[str]:
        return list(self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                                  f".map((each) => each.getAttribute({json.dumps(name)}))"))

    def until(self, condition: Any, what: str) -> Any:
        try:
            return wait_for(condition, what, every_s=0.1)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; the page says {self.texts('body')}, with errors {self.errors}") from None

    def see(self, selector: str, *parts: str) -> str:
        """Waits for an element that shows all of `parts`, and returns its text."""
        found = self.until(lambda: [text for text in self.texts(selector) if all(part in text for part in parts)],
                           f"{selector} with {parts}")
        return str(found[0])

    def see_no(self, selector: str, part: str = "") -> None:
        self.until(lambda: not any(part in text for text in self.texts(selector)), f"no {selector} with {part!r}")

    def click(self, selector: str, text: str = "") -> None:
        """Finds and clicks in one step, since the page may move in between."""
        script = f"const found = find({json.dumps(selector)}, {json.dumps(text)}); found?.click(); !!found"
        self.until(lambda: self.evaluate(script), f"{selector} with {text!r} to click")

    def choose(self, menu: str, value: str) -> None:
        option = f"select[name={menu}] option[value={json.dumps(value)}]"
        self.see(option)
        self.evaluate(f"const option = find({json.dumps(option)}, ''); option.selected = true;"
                      "option.parentNode.dispatchEvent(new Event('change'))")

    def press(self, *keys: str) -> None:
        """A key is a character, or a name in KEY_CODES."""
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                          text=text if kind == "keyDown" else "")
