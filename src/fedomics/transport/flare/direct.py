"""The carrier of `coordinate` and `join`: FLARE's communicator, in our own process.

FLARE's job runtime is not started. So a site has nothing that could take a pushed job, a shell command or a policy
file, and nothing that listens.
"""

import logging
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from nvflare.fuel.f3.cellnet.identity import CellIdentityResolver
from nvflare.fuel.f3.comm_error import CommError
from nvflare.fuel.f3.communicator import Communicator
from nvflare.fuel.f3.drivers.connector_info import Mode
from nvflare.fuel.f3.endpoint import Endpoint
from nvflare.fuel.f3.message import Message

from fedomics.boundary.wire import HUB
from fedomics.errors import FedomicsError, StoppedError
from fedomics.transport.credentials import Credentials
from fedomics.transport.flare.drivers import Caller, Listener
from fedomics.transport.flare.provision import endpoints

_APPLICATION = 0xFED0


class _OwnNameOnly(CellIdentityResolver):  # type: ignore[misc]
    """FLARE would let one certificate speak for any number of child endpoints."""

    def resolve(self, fqcn: str) -> str:
        return fqcn


class DirectCarrier:
    """At the hub, `host` and `port` are where it listens. An empty host means every address."""

    def __init__(self, name: str, parties: Sequence[str], host: str, port: int, credentials: Credentials) -> None:
        for library in ("nvflare", "aiohttp"):  # they log each lost packet and each stranger at the port as an error
            logging.getLogger(library).setLevel(logging.CRITICAL)
        self._endpoints = endpoints(parties)
        self._names = {endpoint: name for name, endpoint in self._endpoints.items()}
        self._name, self._host, self._port = name, host, port
        self._context = credentials.context(server=name == HUB)

    def open(self, deliver: Callable[[str, bytes], None]) -> None:
        self._deliver = lambda endpoint, packet: deliver(self._names.get(endpoint, ""), packet)

        def oversized(endpoint: str) -> None:
            self._deliver(endpoint, b"")

        self._driver: Listener | Caller
        if self._name == HUB:
            self._driver, mode = Listener(_bind(self._host, self._port), self._context, oversized), Mode.PASSIVE
        else:
            self._driver, mode = Caller(self._host, self._port, self._context, oversized), Mode.ACTIVE
        self._communicator = Communicator(Endpoint(self._endpoints[self._name]), _OwnNameOnly())
        # Handle each frame before reading the next. FLARE would queue them all for a pool of threads.
        manager = self._communicator.conn_manager
        manager.process_frame = manager.process_frame_task
        self._communicator.register_message_receiver(_APPLICATION, self)
        self._communicator.add_connector_advanced(self._driver, mode, {"scheme": "https", "url": HUB}, secure=True)
        self._communicator.start()

    def process_message(self, endpoint: Endpoint, connection: Any, application: int, message: Message) -> None:
        """FLARE has checked the endpoint's name against its certificate."""
        self._deliver(endpoint.name, message.payload or b"")

    def post(self, peer: str, packet: bytes) -> None:
        with suppress(CommError):
            self._communicator.send(Endpoint(self._endpoints[peer]), _APPLICATION, Message(None, packet))

    def trouble(self) -> str:
        if self._driver.hopeless:
            raise StoppedError(f"{self._driver.trouble}.")
        return self._driver.trouble

    def close(self) -> None:
        self._communicator.stop()


def _bind(host: str, port: int) -> socket.socket:
    both = not host and socket.has_dualstack_ipv6()
    try:
        family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise FedomicsError(
            f"cannot listen on port {port}: {str(error.strerror).partition(' (')[0]}. "
            "Free the port, or forward it to another and give that with --listen."
        ) from None
