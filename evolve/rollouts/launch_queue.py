"""The merging of small GPU launches from several threads, such as the runs of a study."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future

MAX_LAUNCHES_IN_FLIGHT = 2
"""For one key. One group of runs is then on the GPU while another is on the host."""


class LaunchQueue[Request, Result]:
    """Merges the requests with equal keys that arrive while their launch slots are all in use."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._waiting: dict[Hashable, list[tuple[Request, Future]]] = {}
        self._keys_in_flight: list[Hashable] = []

    def submit(
        self, key: Hashable, request: Request, launch: Callable[[list[Request]], list[Result]]
    ) -> Result:
        """Return the result of ``request``. ``launch`` must serve any request with this key."""
        future: Future = Future()
        with self._condition:
            group = self._waiting.setdefault(key, [])
            group.append((request, future))
            is_leader = len(group) == 1
        if is_leader:
            self._launch_group(key, group, launch)
        return future.result()

    def _launch_group(self, key: Hashable, group: list, launch: Callable) -> None:
        has_slot = False
        try:
            with self._condition:
                try:
                    self._condition.wait_for(
                        lambda: self._keys_in_flight.count(key) < MAX_LAUNCHES_IN_FLIGHT
                    )
                finally:
                    del self._waiting[key]
                self._keys_in_flight.append(key)
                has_slot = True
            requests, futures = zip(*group, strict=True)
            for future, result in zip(futures, launch(list(requests)), strict=True):
                future.set_result(result)
        except BaseException as error:
            for _, future in group:
                if not future.done():
                    future.set_exception(error)
            raise
        finally:
            if has_slot:
                with self._condition:
                    self._keys_in_flight.remove(key)
                    self._condition.notify_all()
