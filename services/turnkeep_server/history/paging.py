"""Page sizes and page tokens."""

from typing import Any

from turnkeep_server.runtime.checks import check_at_least
from turnkeep_server.runtime.digest import digest
from turnkeep_server.runtime.errors import CallError, invalid

LARGEST_PAGE = 1000
_DEFAULT_PAGE = 100


class Paging:
    """A token holds a place, and a check that ties it to the tenant and the rest of the request."""

    def __init__(self, tenant: str, request: Any) -> None:
        check_at_least("page_size", request.page_size, 0)
        self.size: int = min(request.page_size or _DEFAULT_PAGE, LARGEST_PAGE)
        token: str = request.page_token
        request.ClearField("page_size")
        request.ClearField("page_token")
        self._listing = digest(tenant, request.DESCRIPTOR.name, request.SerializeToString(deterministic=True))
        self.place: tuple[int, str] | None = None
        if token:
            number, _, name = token.rpartition(".")[0].partition(".")
            if not (number.isascii() and number.isdecimal() and len(number) <= 16 and name.isascii()):
                raise foreign_token()
            self.place = int(number), name
            if self.token(*self.place) != token:
                raise foreign_token()

    def token(self, number: int, name: str = "") -> str:
        return f"{number}.{name}.{digest(self._listing, str(number), name)}"


def foreign_token() -> CallError:
    return invalid("page_token", "is not from this listing: keep the other fields as they were")
