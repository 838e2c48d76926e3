"""The failures that the service tells apart."""

from hotrank.errors import InputError


class NotFoundError(InputError):
    """There is no such board or item."""


class TooLargeError(InputError):
    """A request is past a limit of size."""


class StorageError(OSError):
    """The database failed. A write may be sent again, and its events' ids will count once."""
