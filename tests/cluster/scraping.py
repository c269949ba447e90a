"""What a daemon serves at its --metrics address."""

import shutil
import subprocess
import urllib.error
import urllib.request

import pytest

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")


def address_of(daemon):
    return daemon.arguments[daemon.arguments.index("--metrics") + 1]


def fetch(daemon, path, data=None):
    """The status and the text; the status is None while nothing listens."""
    try:
        with DIRECT.open(f"http://{address_of(daemon)}{path}", data, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except urllib.error.URLError:
        return None, ""


def scrape(daemon):
    lines = [line.rsplit(" ", 1) for line in fetch(daemon, "/metrics")[1].splitlines() if not line.startswith("#")]
    assert len(dict(lines)) == len(lines)
    return {series: float(value) for series, value in lines}


def counts(daemon, name):
    """Of a metric with one label: its values that are not zero."""
    return {series.split('"')[1]: value for series, value in scrape(daemon).items()
            if series.startswith(name + "{") and value}


def assert_promtool_accepts(daemon):
    result = subprocess.run(["promtool", "check", "metrics"], input=fetch(daemon, "/metrics")[1], text=True,
                            capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
