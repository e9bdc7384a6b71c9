"""The carrier inside a FLARE job: auxiliary messages, over the connections that the consortium already has."""

from collections.abc import Callable

from nvflare.apis.fl_constant import ReturnCode
from nvflare.apis.fl_context import FLContext
from nvflare.apis.shareable import Shareable, make_reply
from nvflare.apis.signal import Signal

from fedomics.boundary.wire import HUB
from fedomics.errors import StoppedError

_TOPIC = "fedomics"


class JobCarrier:
    def __init__(self, context: FLContext, abort: Signal, at_hub: bool) -> None:
        self._engine, self._abort, self._at_hub = context.get_engine(), abort, at_hub
        self._listening = set() if at_hub else {HUB}  # FLARE logs an error for each message that comes too early

    def open(self, deliver: Callable[[str, bytes], None]) -> None:
        def handle(topic: str, request: Shareable, fl_ctx: FLContext) -> Shareable:
            sender, packet = fl_ctx.get_peer_context().get_identity_name(), request.get("packet")
            self._listening.add(sender)
            deliver(sender if self._at_hub else HUB, packet if isinstance(packet, bytes) else b"")
            return make_reply(ReturnCode.OK)

        self._engine.register_aux_message_handler(topic=_TOPIC, message_handle_func=handle)

    def post(self, peer: str, packet: bytes) -> None:
        if peer not in self._listening:
            return
        with self._engine.new_context() as context:
            targets, request = [peer] if self._at_hub else None, Shareable({"packet": packet})
            self._engine.send_aux_request(targets, _TOPIC, request, timeout=0, fl_ctx=context, optional=True)

    def trouble(self) -> str:
        if self._abort.triggered:
            raise StoppedError("FLARE ended the job.")
        return ""

    def close(self) -> None:
        """The connections are FLARE's."""
