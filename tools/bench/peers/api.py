"""Calls to the peers' JSON APIs."""

import json
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any, Callable, Mapping, Optional

from tools.rig.cluster import wait_for

Json = dict[str, Any]


def send(connection: HTTPConnection, method: str, path: str, body: Optional[Json] = None,
         headers: Optional[Mapping[str, str]] = None) -> HTTPResponse:
    connection.request(method, path, None if body is None else json.dumps(body).encode(),
                       {"Content-Type": "application/json", **(headers or {})})
    response = connection.getresponse()
    if response.status >= 300:
        raise HTTPException(f"{method} {path} gave {response.status}: {response.read().decode()}")
    return response


def wait_for_answer(condition: Callable[[], object], what: str) -> None:
    """A daemon that is starting refuses connections, and then requests."""
    refusals: list[Exception] = []

    def holds() -> bool:
        try:
            return bool(condition())
        except (OSError, HTTPException) as error:
            refusals.append(error)
            return False

    try:
        wait_for(holds, what, every_s=0.2)
    except TimeoutError as error:
        raise error from (refusals[-1] if refusals else None)
