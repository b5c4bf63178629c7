"""Bounds the memory that the attachments of a worker's calls in flight take."""

from tidings.model.statuses import Priority

ATTACHMENT_MEMORY = 32 * 2**20  # Transactional calls may take as much again.
TENANT_SHARE = 1 / 8  # Of that, for one tenant's own providers, since those may hang. One call may always be larger.


class AttachmentRoom:
    """An `owner` is the tenant whose own provider makes the call. It is empty for a configured provider."""

    def __init__(self) -> None:
        self._taken = 0
        self._by_owner: dict[str, int] = {}

    def copy(self) -> "AttachmentRoom":
        """For a turn, which runs on another thread and may be rolled back."""
        other = AttachmentRoom()
        other._taken, other._by_owner = self._taken, self._by_owner.copy()
        return other

    def fits(self, size: int, priority: Priority, owner: str) -> bool:
        most, own = ATTACHMENT_MEMORY * (2 if priority == "transactional" else 1), self._by_owner.get(owner, 0)
        return self._taken + size <= most and (not own or own + size <= most * TENANT_SHARE)

    def take(self, size: int, owner: str) -> None:
        self._taken += size
        if owner and (own := self._by_owner.pop(owner, 0) + size):
            self._by_owner[owner] = own

    def give_back(self, size: int, owner: str) -> None:
        self.take(-size, owner)
