"""How errors cross HTTP: the server turns a class into a status, and the client turns it back."""

from flowcube_sketches.errors import (
    ConflictError,
    DeniedError,
    FlowcubeError,
    InputError,
    LimitError,
    NotFoundError,
    UnavailableError,
)

ERRORS: dict[int, type[FlowcubeError]] = {
    400: InputError,
    401: DeniedError,
    403: DeniedError,
    404: NotFoundError,
    409: ConflictError,
    413: LimitError,
    422: InputError,
    503: UnavailableError,
}
STATUSES = {InputError: 400, DeniedError: 403, NotFoundError: 404, ConflictError: 409, LimitError: 413}
MAX_BODY_BYTES = 32 << 20


def status_of(error: FlowcubeError) -> int:
    return next((STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES), 503)
