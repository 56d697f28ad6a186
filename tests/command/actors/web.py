"""The same counter for gunicorn and uvicorn."""

import atexit
import os
from pathlib import Path

saved = Path("count")
count = int(saved.read_text()) if saved.exists() else 0


def answer():
    global count
    count += 1
    return f"{os.getpid()} {count}".encode()


def save():
    saved.write_text(str(count))


def wsgi(environ, start_response):
    start_response("200 OK", [])
    return [answer()]


async def asgi(scope, receive, send):
    if scope["type"] == "lifespan":
        await receive()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        save()
        await send({"type": "lifespan.shutdown.complete"})
    else:
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": answer()})


atexit.register(save)
