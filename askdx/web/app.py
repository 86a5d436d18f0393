"""The routes. They are coroutines because a turn takes less time than a hand-over to a thread."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from askdx import __version__
from askdx.errors import InputError
from askdx.language.questions import readable
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.diagnosis.advice import URGENT_ADVICE
from askdx.web.middleware import REFUSALS, Guard, refusal
from askdx.web.schemas import About, Evidence, Refusal, Turn

PAGE = Path(__file__).parent / "page"
# Not from `mimetypes`, which on Windows may call a script plain text.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def _consult_specification() -> dict[str, Any]:
    """The route reads its own body, so FastAPI has to be told what that holds."""
    content = {"application/json": {"schema": Evidence.model_json_schema()}}
    refusals = REFUSALS | {422: "the body is malformed"}
    return {
        "response_model": Turn,
        "responses": {
            status: {"model": Refusal, "description": why} for status, why in refusals.items()
        },
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


def create_app(model: Consultant) -> FastAPI:
    app = FastAPI(
        title="askdx",
        version=__version__,
        description=model.notice,
        docs_url=None,  # both load scripts from elsewhere
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Guard)
    model.consult("?")  # builds the parser, so that the first patient does not wait for it
    files = {
        path.name: (path.read_bytes(), media_type)
        for path in PAGE.iterdir()
        if (media_type := MEDIA_TYPES.get(path.suffix))
    }
    about = About(
        symptoms={name: readable(name) for name in model.vocabulary.symptoms},
        diseases=model.vocabulary.diseases,
        notice=model.notice,
        urgent_advice=URGENT_ADVICE,
    )

    @app.post("/v1/consult", **_consult_specification())
    async def consult(request: Request) -> Response:
        """One turn. The server keeps nothing, so send all the evidence each time."""
        try:
            evidence = Evidence.read(await request.body())
            turn = model.consult(evidence.text or "", evidence.given or (), evidence.asked or ())
            return JSONResponse(turn)
        except InputError as error:
            return refusal(422, str(error))

    @app.get("/v1/model")
    async def describe_model() -> About:
        """What the model knows, and the words to show beside its results."""
        return about

    @app.get("/", include_in_schema=False)
    @app.get("/page/{name}", include_in_schema=False)
    async def page(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        return Response(content, media_type=media_type)

    return app
