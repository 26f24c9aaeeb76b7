"""The client's method for the capacity."""

from audition.client.transport import Transport
from audition.schemas.capacity import Capacity


class CapacityCalls:
    _http: Transport

    def capacity(self, *, limit: int = 100, offset: int = 0) -> Capacity:
        """The room, what holds it, and a page of those who wait. It needs an admin's key."""
        return self._http.get(Capacity, "/api/v1/capacity", limit=limit, offset=offset)
