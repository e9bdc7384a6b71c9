"""`invite`, `coordinate` and `join`: the Python interface to a real run."""

from collections.abc import Iterable
from contextlib import ExitStack
from importlib.metadata import PackageNotFoundError, version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fedomics.boundary.wire import HUB
from fedomics.errors import FedomicsError, InputError, PolicyError, StudyError
from fedomics.inputs.annotation import read_annotation
from fedomics.network.invitations import HUB_FILE, Address, Invitation, read_stored_annotation, write_invitations
from fedomics.network.operator import Operator, Terminal
from fedomics.network.plan import Plan
from fedomics.report.folder import check_folder
from fedomics.study.schema import Study
from fedomics.transport.packets import Carrier
from fedomics.transport.party_session import DeclinedError, PartySession
from fedomics.transport.session import Patience

if TYPE_CHECKING:  # `invite` need not wait for what runs a study
    from fedomics.report.result import Result

FLARE_VERSION = "2.9.0"
PATIENCE = Patience()


def invite(
    study: str | PathLike[str], host: str, port: int, sites: Iterable[str], out: str | PathLike[str]
) -> dict[str, Path]:
    """Write the hub's folder. Returns each party's invitation, to be sent to that party alone."""
    require_flare()
    plan = Plan.new(Study.read(Path(study), StudyError), sites)
    address = Address.checked({"host": host.strip("[]"), "port": port}, "--host and --port", FedomicsError)
    if address.host in ("0.0.0.0", "::"):
        raise FedomicsError(f"--host: no site can reach {address.host}. Give this machine's name or address.")
    return write_invitations(plan, address, read_annotation(plan.study.features, Path(study).parent), Path(out))


def coordinate(
    hub: str | PathLike[str],
    out: str | PathLike[str],
    *,
    listen: str | None = None,
    patience: Patience = PATIENCE,
    operator: Operator | None = None,
) -> "Result":
    """Start the hub, wait for everyone, run the study and write the shared results.

    `listen` is a port or HOST:PORT, for a hub that is reached through a forwarded port.
    """
    require_flare()
    from fedomics.network.hub import lead
    from fedomics.transport.flare.drivers import is_loopback

    own = Invitation.open(Path(hub, HUB_FILE), "the folder that `fedomics invite` wrote")
    annotation = read_stored_annotation(Path(hub))
    check_folder(Path(out), [step.name for step in own.plan.study.steps])
    host, _, port = (listen or str(own.hub.port)).rpartition(":")
    address = Address.checked({"host": host.strip("[]") or own.hub.host, "port": port}, "--listen", FedomicsError)
    carrier = _carrier(own, address.host if host or is_loopback(address.host) else "", address.port)
    return lead(own.plan, annotation, Path(out), carrier, patience, operator or Terminal())


def join(
    invitation: str | PathLike[str],
    site: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    yes: bool = False,
    patience: Patience = PATIENCE,
    operator: Operator | None = None,
) -> "Result | None":
    """Check the site's files, ask for approval, take part and write the results. The compensator gets none."""
    require_flare()
    from fedomics.network.party import prepare

    own = Invitation.open(Path(invitation), "an invitation, NAME.invite")
    plan, operator = own.plan, operator or Terminal(yes)
    if own.name == HUB:
        raise FedomicsError(f"{invitation} is the hub's own file. Use `fedomics coordinate`, or give NAME.invite.")
    folder, results = (None if place is None else Path(place) for place in (site, out))
    session = PartySession(_carrier(own, own.hub.host, own.hub.port), patience, operator.show)
    with ExitStack() as stack:
        try:
            party = stack.enter_context(prepare(plan, own.name, folder, results, Path(invitation).parent, operator))
        except (InputError, PolicyError) as error:
            raise type(error)(f"{error}\nNothing was sent. The others go on waiting for this site.") from None
        approved = party.is_approved(f"\nThe hub is at {own.hub}.")
        try:
            with session:
                if not approved:
                    raise DeclinedError
                return party.take_part(session)
        except DeclinedError:
            told = "The hub knows" if session.hub_was_told else "The hub could not be reached: tell the coordinator"
            raise DeclinedError(f"you declined, and no data were sent. {told}.") from None


def require_flare() -> None:
    try:
        installed = version("nvflare")
    except PackageNotFoundError:
        installed = "none"
    if installed != FLARE_VERSION:
        raise FedomicsError(
            f"a run over a network needs NVIDIA FLARE {FLARE_VERSION}, and this Python has {installed}. "
            "In the clone of fedomics, run: pip install -c requirements.lock '.[network]'"
        )


def _carrier(own: Invitation, host: str, port: int) -> Carrier:
    from fedomics.transport.flare.direct import DirectCarrier

    return DirectCarrier(own.name, own.plan.parties, host, port, own.credentials)
