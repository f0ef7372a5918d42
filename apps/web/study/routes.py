"""Our own routes beside Streamlit's. The gate has already said who is asking."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, StrictFloat
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from apps.web.responses import ASSETS, MAX_BODY_BYTES, Handler, problem, threaded
from apps.web.slides.scripts import viewer_scripts
from apps.web.study.reminder import reminder
from apps.web.study.slide_routes import SLIDE_ROUTES, SlideReply
from reader_study.study import Host, Room, Study
from reader_study.study.media.serving import CaseSlides
from tiletrial_core.errors import InputError, TiletrialError
from tiletrial_core.progress import note

# An answer brings the track of its read.
MAX_ANSWER_BYTES = 400_000


class Submission(BaseModel):
    ticket: str
    answer: dict[str, dict[str, StrictFloat] | StrictFloat | str | None] | str
    seconds: StrictFloat = 0
    track: list[list[StrictFloat]] = []


class Remark(BaseModel):
    ticket: str
    comment: str = ""


def routes(site: Host) -> list[BaseRoute]:
    handlers: list[tuple[str, str, Handler]] = [
        ("GET", "/api/room", _view),
        ("POST", "/api/room/answer", _answer),
        ("POST", "/api/room/correction", _correct),
        ("POST", "/api/room/flag", _flag),
        ("GET", "/api/room/sitting.ics", partial(_sitting, site)),
        ("GET", "/api/room/pictures/{ticket}/{kind}", _picture),
        *slide_routes("/api/room/slides/{ticket}", _readers_slides),
        *slide_routes("/api/studies/{study}/cases/{code}/slides", _coordinators_slides),
        ("GET", "/api/downloads/{study}/{what}.{suffix}", _download),
    ]
    limits: dict[Handler, int] = {_answer: MAX_ANSWER_BYTES, _correct: MAX_ANSWER_BYTES}
    return [
        *(
            Route(
                path,
                threaded(handler),
                methods=[method],
                max_body_size=limits.get(handler, MAX_BODY_BYTES),
            )
            for method, path, handler in handlers
        ),
        viewer_scripts(),
        Mount("/assets", StaticFiles(directory=ASSETS)),
    ]


def slide_routes(
    prefix: str, permitted: Callable[[Request], CaseSlides]
) -> list[tuple[str, str, Handler]]:
    """Routes for a case's slides. `permitted` is the access check, and runs for every request."""

    def serve(reply: SlideReply, request: Request, body: bytes) -> Response:
        slides = permitted(request)
        try:
            return reply(slides, request)
        except InputError:
            raise
        except (TiletrialError, OSError) as error:
            note(f"Error: {error}")
            return problem(404, "The server cannot read this slide.")

    return [("GET", prefix + path, partial(serve, reply)) for path, reply in SLIDE_ROUTES.items()]


def _room(request: Request) -> Room:
    return request.state.visitor.room()


def _with_view(room: Room, **more: Any) -> Response:
    return JSONResponse(room.view() | more)


def _view(request: Request, body: bytes) -> Response:
    room = _room(request)
    return _with_view(room, briefing=room.briefing())


def _answer(request: Request, body: bytes) -> Response:
    room = _room(request)
    feedback = room.answer(**dict(Submission.model_validate_json(body)))
    return _with_view(room, feedback=feedback)


def _correct(request: Request, body: bytes) -> Response:
    room = _room(request)
    room.correct(**dict(Submission.model_validate_json(body)))
    return _with_view(room)


def _flag(request: Request, body: bytes) -> Response:
    _room(request).flag(**dict(Remark.model_validate_json(body)))
    return JSONResponse({})


def _picture(request: Request, body: bytes) -> Response:
    # No FileResponse: its date and ETag would let a reader match a case across passes.
    path = _room(request).picture(**request.path_params)
    kind = "image/png" if path.suffix == ".png" else "image/jpeg"
    try:
        return Response(path.read_bytes(), media_type=kind)
    except OSError as error:
        note(f"Error: a reader is waiting for {path}: {error.strerror}. Restore it from a backup.")
        return problem(404, "The server cannot read this picture.")


def _readers_slides(request: Request) -> CaseSlides:
    return _room(request).slides(request.path_params["ticket"])


def _coordinators_slides(request: Request) -> CaseSlides:
    study = _named_study(request)
    if study is None or not request.state.visitor.coordinates:
        raise InputError("This case is not for your role.")
    return study.slides(request.path_params["code"])


def _named_study(request: Request) -> Study | None:
    """The study in the path, if it is among the visitor's."""
    studies = {study.setup.study_id: study for study in request.state.visitor.studies}
    return studies.get(request.path_params["study"])


def _sitting(site: Host, request: Request, body: bytes) -> Response:
    room = _room(request)
    opens_at, briefing = room.view()["opens_at"], room.briefing()
    if opens_at is None:
        return RedirectResponse(f"{urlsplit(site.public_url).path}/", 303)
    event = reminder(briefing["title"], briefing["seat"], opens_at, site.public_url)
    disposition = {"Content-Disposition": 'attachment; filename="sitting.ics"'}
    return Response(event, headers=disposition, media_type="text/calendar")


def _download(request: Request, body: bytes) -> Response:
    visitor, what = request.state.visitor, request.path_params["what"]
    study = _named_study(request)
    if study is None or what not in visitor.exports(study):
        return problem(403, "This download is not for your role, or not before the study closes.")
    name = f"{what}.{request.path_params['suffix']}"
    if name not in (f"{what}.csv", study.download_name(what)):
        return problem(404, f"There is no {name}. Ask for {study.download_name(what)}.")
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), name)
        study.export(file, what, by=visitor.person.code)
        kind = "text/csv" if file.suffix == ".csv" else "application/zip"
        remove = BackgroundTask(stack.pop_all().close)
    return FileResponse(file, filename=name, media_type=kind, background=remove)
