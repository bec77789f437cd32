"""Errors whose message is one sentence for the operator, shown without a traceback."""


class CampusError(Exception):
    """An operation failed. The message names the cause."""


class BackendUnavailableError(CampusError):
    """A server is down, full or overloaded; the same call may succeed later."""
