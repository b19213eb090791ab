"""Every error that flowcube raises on purpose.

FlowcubeError
├── InputError          a file, array or parameter is wrong (also a ValueError)
│   └── LimitError      it is past a stated limit of size, nesting, time or rate
├── NotFoundError       no intent, device, changeset or alert has that name
├── ConflictError       the state moved on, or someone else holds it
├── DeniedError         a credential or a privilege is missing
└── UnavailableError    a service, device or program cannot be reached

The message is meant for the user: it names the cause, what was found and what was wanted.
"""


class FlowcubeError(Exception):
    """The root of the tree. The command line prints its message without a traceback."""


class InputError(FlowcubeError, ValueError):
    """A file, array or parameter is wrong."""


class LimitError(InputError):
    """The input is past a stated limit."""


class NotFoundError(FlowcubeError):
    """Nothing has that name."""


class ConflictError(FlowcubeError):
    """The state moved on, or someone else holds it."""


class DeniedError(FlowcubeError):
    """A credential or a privilege is missing."""


class UnavailableError(FlowcubeError):
    """A service, device or program cannot be reached. Trying again later may work."""
