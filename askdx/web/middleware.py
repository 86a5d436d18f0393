"""Stands before every route: bounds the request's size and time, and keeps its text out of logs."""

import asyncio
import logging
import traceback
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 256 * 1024  # twice the longest text, with every character escaped
BODY_SECONDS = 2.0

REFUSALS = {
    408: f"the body did not arrive within {BODY_SECONDS:g} seconds",
    413: f"the body has over {MAX_BODY_BYTES:,} bytes",
}


def refusal(status: int, detail: str = "") -> Response:
    return JSONResponse({"detail": detail or REFUSALS[status]}, status)


async def _body_within_limit(request: Request) -> bytes | None:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return None
    return bytes(body)


async def _refuse_unread(response: Response, receive: Receive, send: Send) -> None:
    """Answers at once, but hangs up only after discarding what is still on its way.

    Closing on unread data resets the connection, and the client would never see the answer.
    """
    headers = [*response.raw_headers, (b"connection", b"close")]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.body, "more_body": True})
    with suppress(TimeoutError):
        async with asyncio.timeout(BODY_SECONDS):
            while (await receive()).get("more_body"):
                pass
    await send({"type": "http.response.body"})


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                body = await _body_within_limit(Request(scope, receive))
        except ClientDisconnect:
            return None
        except TimeoutError:
            return await _refuse_unread(refusal(408), receive, send)
        if body is None:
            return await _refuse_unread(refusal(413), receive, send)

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        try:
            return await self.app(scope, replay, send)
        except Exception as error:  # its message may quote the patient: log only where it arose
            frames = "".join(traceback.format_tb(error.__traceback__))
            logging.getLogger(__name__).error("%s%s", frames, type(error).__name__)
            return await refusal(500, "the server failed")(scope, receive, send)
