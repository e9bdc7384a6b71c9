"""The `fedomics` command with faults built in: python faulty.py FAULT[,FAULT] ARGUMENTS..."""

import os
import sys
import time
from pathlib import Path

import numpy as np

from fedomics import cli
from fedomics.boundary import roster, wire
from fedomics.boundary.identity import Identity
from fedomics.boundary.releases import Release
from fedomics.transport.flare.direct import DirectCarrier
from fedomics.transport.session import SessionLink


def around(owner, name):
    def replace(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **keys: wrapper(original, *arguments, **keys))

    return replace


def in_round(frame, number):
    return int.from_bytes(frame[4:8], "little") == number


def stall():
    """Stop in the middle of the fits, until the file `go` exists."""

    @around(SessionLink, "send")
    def _(send, link, frame):
        if in_round(frame, 15) and not Path("go").exists():
            print("stalled", flush=True)
            while not Path("go").exists():
                time.sleep(0.05)
        send(link, frame)


def stall_before_writing():
    from fedomics.report.result import Result

    @around(Result, "save")
    def _(save, *arguments):
        print("stalled", flush=True)
        time.sleep(600)


def record():
    """Keep every packet that arrives."""

    @around(DirectCarrier, "process_message")
    def _(process, carrier, endpoint, connection, application, message):
        with Path(f"{endpoint.name}.packets").open("ab") as file:
            file.write(len(message.payload).to_bytes(4) + message.payload)
        process(carrier, endpoint, connection, application, message)


def small_frames():
    """A hub that asks for the frames of a run with very many parties."""
    wire._ALL_FRAMES_BYTES = 0


def last_bit():
    """Every sum and every result that this site works out is off by one in its last bit."""
    from fedomics.network import party

    @around(Release, "of")
    def _(of, release, values, *rest):
        values = np.asarray(values, float)
        return of(release, np.where(values == np.rint(values), values, np.nextafter(values, np.inf)), *rest)

    @around(party, "take_part")
    def _(take_part, *arguments):
        findings = take_part(*arguments)
        for outcome in findings.steps.values():
            for table in outcome.shared.values():
                table[table.select_dtypes(float).columns] = np.nextafter(table.select_dtypes(float), np.inf)
        return findings


def _tamper(change):
    @around(SessionLink, "send")
    def _(send, link, frame):
        for sent in change(frame) if in_round(frame, 3) else [frame]:
            send(link, sent)


def replayed():
    _tamper(lambda frame: [frame, frame])


def out_of_order():
    _tamper(lambda frame: [frame[:8] + (7).to_bytes(4, "little") + frame[12:]])


def truncated():
    _tamper(lambda frame: [frame[:-1]])


def unknown_release():
    _tamper(lambda frame: [wire.header(wire.Kind.MASKED, 3, 0, "raw-counts") + frame[wire.HEADER_BYTES :]])


def _post_too(packet):
    @around(DirectCarrier, "post")
    def _(post, carrier, peer, own):
        post(carrier, peer, packet if own[:1] == b"F" else own)


def garbage():
    _post_too(b"B{not json")


def oversized():
    _post_too(b"F" + bytes(4 << 20))


def pushed_job():
    """What a FLARE server sends to deploy code, on the application id of FLARE's cells."""
    from nvflare.fuel.f3.endpoint import Endpoint
    from nvflare.fuel.f3.message import Message

    class Answers:
        def process_message(self, *arguments):
            print("a site answered", flush=True)

    @around(DirectCarrier, "open")
    def _(open_carrier, carrier, deliver):
        open_carrier(carrier, deliver)
        carrier._communicator.register_message_receiver(1, Answers())

    @around(DirectCarrier, "post")
    def _(post, carrier, peer, packet):
        if packet[:1] == b"F":
            endpoint = carrier._endpoints[peer]
            headers = {"cn__channel": "admin", "cn__topic": "train.deploy", "cn__destination": endpoint}
            carrier._communicator.send(Endpoint(endpoint), 1, Message(headers, b"open('pushed', 'w')"))
        post(carrier, peer, packet)


def list_receivers():
    """FLARE's jobs, admin commands and log streams all arrive through cells."""
    from nvflare.fuel.f3.cellnet.core_cell import CoreCell

    @around(DirectCarrier, "close")
    def _(close, carrier):
        print(f"receivers: {len(carrier._communicator.conn_manager.receivers)}, cells: {len(CoreCell.ALL_CELLS)}")
        close(carrier)


def posing():
    """A hub that shows each site a list in which the others' keys are its own."""

    def gather(links, terms):
        real = {name: roster.Member(*wire.receive_value(link, wire.Kind.HELLO, 0)) for name, link in links.items()}
        fakes = {}
        for name, member in real.items():
            identity = Identity()
            fake = member._replace(identity=identity.public, masking_key=os.urandom(32).hex())
            fakes[name] = fake._replace(signature=identity.sign(fake.statement(terms)))
        for name, link in links.items():
            wire.send_value([link], wire.Kind.ROSTER, 0, sorted((fakes | {name: real[name]}).values()))
        return [*real.values()]

    roster.gather = gather


def crash():
    from fedomics.network import party

    @around(party, "take_part")
    def _(take_part, study, cohort, *rest):
        raise RuntimeError(f"{Path.cwd()} {cohort.samples.index[0]}")


if __name__ == "__main__":
    for fault in sys.argv.pop(1).split(","):
        globals()[fault]()
    cli.main()
