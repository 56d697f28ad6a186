"""The ASGI wrapper."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from . import _core, _fork, _http, _work

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[..., Awaitable[None]]


class _Wrapper(_http.Wrapper):
    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        _fork.adopt_for_app()
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, send)  # type: ignore[no-any-return]
        is_http = scope["type"] == "http"
        if is_http and scope.get("http_version", "1.1").startswith("1"):
            send = _closing_once_stopping(send)
        if is_http and scope["path"] == self._readiness:
            return await _answer(send, *_http.readiness())
        guard = _work.TaskPiece()
        if not guard.begin():
            refusal = _answer(send, *_http.STOPPING) if is_http else send(dict(_SERVICE_RESTART))
            return await refusal
        try:
            await self._app(scope, receive, send)
        finally:
            guard.__exit__(None, None, None)


_SERVICE_RESTART = {"type": "websocket.close", "code": 1012}


def _closing_once_stopping(send: Send) -> Send:
    def send_message(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start" and _core.phase():
            others = (one for one in message.get("headers", ()) if one[0].lower() != b"connection")
            message = {**message, "headers": [*others, (b"connection", b"close")]}
        return send(message)

    return send_message


async def _answer(send: Send, status: str, body: bytes) -> None:
    headers = [(name.lower().encode(), value.encode()) for name, value in _http.headers(body)]
    await send({"type": "http.response.start", "status": int(status[:3]), "headers": headers})
    await send({"type": "http.response.body", "body": body})


def asgi(app: App, readiness: str | None = None) -> App:
    """Wraps an ASGI app. Each request is work, and once stopping, responses close the connection.

    `readiness` is a path that answers 200, and 503 from ANNOUNCE on.
    """
    return _Wrapper(app, readiness)
