"""FLARE's WebSocket driver, with what a hospital needs and it lacks: proxies, bounds on memory, and reasons."""

import asyncio
import ipaddress
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from nvflare.fuel.f3.drivers.aio_http_driver import WS_PATH, AioHttpDriver, WsConnection
from nvflare.fuel.f3.drivers.connector_info import ConnectorInfo
from nvflare.fuel.f3.drivers.driver_params import DriverParams
from yarl import URL

from fedomics.transport import packets
from fedomics.transport.stream import WINDOW

_MOST_BYTES = packets.MOST_BYTES + 1024  # with FLARE's own prefix
_DEAD_SECONDS = 30  # beats come every second, so a connection this quiet has been cut without a word
_FIRST_RETRY_SECONDS, _RETRY_SECONDS = 0.1, 1.0
_CLOSE_SECONDS = 1.0
_MOST_QUEUED_BYTES, _BYTES_PER_TASK = 4 * WINDOW, 512


class _Connection(WsConnection):  # type: ignore[misc]
    """Drops what a peer does not read, where FLARE would queue it without end. The stream sends it again."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._queued = 0

    def send_frame(self, frame: bytes) -> None:
        self.aio_context.get_event_loop().call_soon_threadsafe(self._queue, frame)

    def _queue(self, frame: bytes) -> None:
        if self._queued < _MOST_QUEUED_BYTES:
            self._queued += len(frame) + _BYTES_PER_TASK
            self.outbox.put_nowait(frame)

    async def write(self) -> None:
        while True:
            frame = await self.outbox.get()
            with suppress(OSError):
                await self.websocket.send_bytes(frame)
            self._queued -= len(frame) + _BYTES_PER_TASK
            self.outbox.task_done()


class _Driver(AioHttpDriver):  # type: ignore[misc]
    def __init__(self, context: ssl.SSLContext, oversized: Callable[[str], None]) -> None:
        super().__init__()
        self.ssl_context, self._oversized = context, oversized
        self.trouble, self.hopeless = "", False
        self._stopping = asyncio.Event()

    def listen(self, connector: ConnectorInfo) -> None:
        self.connector = connector
        self.aio_context.run_coro(self._run_until_stopped()).result()

    connect = listen

    def shutdown(self) -> None:
        self.loop.call_soon_threadsafe(self._stopping.set)

    async def _run(self) -> None:
        raise NotImplementedError

    async def _run_until_stopped(self) -> None:
        running = asyncio.create_task(self._run())
        await self._stopping.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await asyncio.gather(*map(self._flush_and_close, [*self.connections.values()]))
        running.cancel()
        await asyncio.wait([running], timeout=_CLOSE_SECONDS)

    @staticmethod
    async def _flush_and_close(connection: _Connection) -> None:
        await connection.outbox.join()
        await connection.websocket.close()

    async def _converse(self, websocket: Any) -> None:
        connection = _Connection(websocket, self.aio_context, self.connector, self.ssl_context)
        writer = asyncio.create_task(connection.write())
        self.add_connection(connection)
        try:
            while (message := await websocket.receive(_DEAD_SECONDS)).type == aiohttp.WSMsgType.BINARY:
                self.trouble = ""
                connection.process_frame(message.data)
            if getattr(message.data, "code", None) == aiohttp.WSCloseCode.MESSAGE_TOO_BIG:
                self._oversized(connection.get_conn_properties()[DriverParams.PEER_CN.value])
        finally:
            writer.cancel()
            self.close_connection(connection)


class Listener(_Driver):
    def __init__(self, bound: socket.socket, context: ssl.SSLContext, oversized: Callable[[str], None]) -> None:
        super().__init__(context, oversized)
        self._bound = bound

    async def _run(self) -> None:
        application = web.Application()
        application.router.add_get(f"/{WS_PATH}", self._accept)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(runner, self._bound, ssl_context=self.ssl_context).start()
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()

    async def _accept(self, request: web.Request) -> web.WebSocketResponse:
        websocket = web.WebSocketResponse(timeout=_CLOSE_SECONDS, max_msg_size=_MOST_BYTES, compress=False)
        await websocket.prepare(request)
        with suppress(TimeoutError):
            await self._converse(websocket)
        return websocket


class Caller(_Driver):
    def __init__(self, host: str, port: int, context: ssl.SSLContext, oversized: Callable[[str], None]) -> None:
        super().__init__(context, oversized)
        self._url = URL.build(scheme="https", host=host, port=port, path=f"/{WS_PATH}")
        self._address = f"{self._url.host_subcomponent}:{port}"
        # aiohttp's own reading of the environment would also send the user's .netrc passwords to the hub.
        proxy = None if is_loopback(host) or proxy_bypass(f"{host}:{port}") else getproxies().get("https")
        self._proxy = proxy if not proxy or "://" in proxy else f"http://{proxy}"

    async def _run(self) -> None:
        pause = _FIRST_RETRY_SECONDS
        while not self.hopeless:
            try:
                async with (
                    aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_DEAD_SECONDS)) as client,
                    client.ws_connect(
                        self._url,
                        ssl=self.ssl_context,
                        proxy=self._proxy,
                        max_msg_size=_MOST_BYTES,
                        timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSE_SECONDS),
                    ) as websocket,
                ):
                    await self._converse(websocket)
                self.trouble = f"the connection to {self._address} was closed"
            except (aiohttp.ClientError, OSError, ValueError) as error:
                self.trouble = self._explain(error)
                self.hopeless = isinstance(error, aiohttp.ClientConnectorCertificateError)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _RETRY_SECONDS)

    def _explain(self, error: Exception) -> str:
        """Never the error's own text, which can hold the proxy's password."""
        match error:
            case aiohttp.ClientConnectorCertificateError():
                return (
                    f"the certificate at {self._address} is not that of this invitation's hub. Ask the coordinator "
                    "whether the invitation is the latest, and your IT whether a proxy inspects TLS"
                )
            case aiohttp.ClientHttpProxyError():
                return f"the proxy in HTTPS_PROXY answers {error.status} when asked for {self._address}"
            case aiohttp.ClientProxyConnectionError() | aiohttp.InvalidURL() | ValueError():
                return "the proxy in HTTPS_PROXY cannot be reached"
            case aiohttp.ClientConnectorDNSError():
                return f"the name {self._url.host} is not known here"
            case aiohttp.ClientSSLError():
                return f"{self._address} does not speak TLS 1.3"
            case TimeoutError():
                return f"{self._address} does not answer"
            case aiohttp.ClientConnectorError() if error.errno:
                return f"{self._address}: {os.strerror(error.errno).lower()}"
        return f"{self._address} ended the connection, or does not accept this invitation's certificate"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
