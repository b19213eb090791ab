"""The HTTP application: a route for each operation, the probes, and the web app. Run it to print the OpenAPI schema."""

import importlib
import json
import pkgutil
import warnings
from collections.abc import Awaitable, Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import prometheus_client
from fastapi import Body, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel
from pydantic.warnings import UnsupportedFieldAttributeWarning

from flowcube_dashboards import operations
from flowcube_dashboards.access import Caller
from flowcube_dashboards.operation import Operation, Role
from flowcube_dashboards.statuses import ERRORS, MAX_BODY_BYTES, status_of
from flowcube_sketches.errors import FlowcubeError

STATIC = Path(__file__).with_name("static")
HEADERS = {
    # ECharts styles its tooltips inline. Nothing may be loaded from, or sent to, another host.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
SECONDS = prometheus_client.Histogram("flowcube_api_seconds", "Time to answer a request", ["path"])


class Failure(BaseModel):
    detail: str


class Greeting(BaseModel):
    role: Role | None
    notice: str


def create_app() -> FastAPI:
    """The routes. Before serving, set `app.state.installation` and `app.state.access`."""
    # FastAPI silences this about its own fields, but not for models that are built on first use.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    app = FastAPI(
        title="flowcube",
        version=version("flowcube"),
        docs_url=None,
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        responses={status: {"model": Failure} for status in ERRORS},
        exception_handlers={FlowcubeError: _explain, RequestValidationError: _name_parameters},
    )
    app.middleware("http")(_add_headers)
    app.add_middleware(GZipMiddleware, minimum_size=4096, compresslevel=1)
    for subject, operation in _operations():
        _add_route(app, subject, operation)

    @app.get("/api/caller", tags=["server"], operation_id="caller")
    async def caller(request: Request) -> Greeting:
        """The role that this request's credentials give, if any."""
        role = request.app.state.access.caller(request).role
        return Greeting(role=role, notice=request.app.state.installation.settings.server.notice if role else "")

    @app.get("/healthz", tags=["server"], operation_id="health", response_class=PlainTextResponse)
    async def health() -> str:
        """Answers while the server runs."""
        return "ok\n"

    @app.get(
        "/metrics",
        tags=["server"],
        operation_id="metrics",
        response_class=PlainTextResponse,
        dependencies=[_needs("reader")],
    )
    def metrics() -> Response:
        """Prometheus metrics of every role that runs in this process."""
        return Response(prometheus_client.generate_latest(), media_type=prometheus_client.CONTENT_TYPE_LATEST)

    app.frontend("/", directory=STATIC, check_dir=False)
    return app


def _operations() -> Iterator[tuple[str, Operation[Any, Any]]]:
    for found in pkgutil.iter_modules(operations.__path__):
        module = importlib.import_module(f"{operations.__name__}.{found.name}")
        for value in vars(module).values():
            if isinstance(value, Operation) and value.run.__module__ == module.__name__:
                yield found.name, value


def _needs(role: Role) -> Any:
    async def check(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Caller:
        caller: Caller = request.app.state.access.require(request, role)
        return caller

    return Depends(check)


def _add_route(app: FastAPI, subject: str, operation: Operation[Any, Any]) -> None:
    def answer(request: Request, caller: Caller, parameters: BaseModel) -> Response:
        if caller.user and "actor" in type(parameters).model_fields:
            parameters = parameters.model_copy(update={"actor": caller.user})
        with SECONDS.labels(operation.path).time():
            reply = operation.run(request.app.state.installation, parameters)
            return Response(reply.model_dump_json(by_alias=True), media_type="application/json")

    answer.__annotations__["caller"] = Annotated[Caller, _needs(operation.role)]
    source = Query() if operation.method == "GET" else Body()
    answer.__annotations__["parameters"] = Annotated[operation.request, source]
    if operation.method == "POST" and not any(f.is_required() for f in operation.request.model_fields.values()):
        answer.__defaults__ = (operation.request(),)
    app.add_api_route(
        operation.path,
        answer,
        methods=[operation.method],
        response_model=operation.reply,
        name=operation.run.__name__,
        operation_id=f"{subject}_{operation.run.__name__}",
        description=f"{operation.run.__doc__ or ''}\n\nRole: {operation.role}.",
        tags=[subject],
    )


async def _add_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    response.headers.update(HEADERS)
    return response


async def _explain(_: Request, error: FlowcubeError) -> Response:
    return _failure(status_of(error), str(error))


async def _name_parameters(_: Request, error: RequestValidationError) -> Response:
    faults = [f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: {fault['msg']}" for fault in error.errors()]
    return _failure(422, "; ".join(faults[:20]))


def _failure(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)


if __name__ == "__main__":
    print(json.dumps(create_app().openapi(), indent=1))
