"""Whether the members that the hub lists are the real ones."""

from collections.abc import Mapping, Sequence

from fedomics.boundary.roster import COMPENSATOR, Member, Trust, safety_code
from fedomics.errors import InputError, some
from fedomics.network.home import RunFolder
from fedomics.network.operator import Operator
from fedomics.network.plan import Plan
from fedomics.transport.packets import State
from fedomics.transport.party_session import DistrustError, PartySession


class Doorkeeper:
    def __init__(
        self, plan: Plan, name: str, pins: Mapping[str, str], run: RunFolder, operator: Operator, data: str = ""
    ) -> None:
        self._data = data
        self._plan, self._name, self._run, self._operator = plan, name, run, operator
        self._identity = run.home.identity()
        self._pins = {peer.casefold(): identity for peer, identity in pins.items()}
        # Once a site pins anyone it must pin everyone, or the hub could invent a site under a new name.
        if pins and (
            unpinned := [party for party in plan.parties if party != name and party.casefold() not in self._pins]
        ):
            raise InputError(
                f"site.toml: [peers] lacks {some(unpinned)}. Each prints its own with `fedomics identity`."
            )

    def trust(self, session: PartySession, has_released: bool) -> Trust:
        def check(members: Sequence[Member]) -> None:
            self._check_names_and_pins(members)
            code = safety_code(self._plan.terms, members)
            if has_released and code != self._run.record.safety_code:
                raise DistrustError(
                    "a member's identity or min_group has changed since this site sent sums for this invitation, and "
                    "two such runs could give a site away. That member must restore its .fedomics folder and policy."
                )
            self._compare(code, session)

        return Trust(self._identity, check, self._data)

    def _check_names_and_pins(self, members: Sequence[Member]) -> None:
        if [member.name for member in members] != self._plan.parties:
            raise DistrustError("the hub lists other members than the invitation does. No sums were sent to them.")
        others = [member for member in members if member.name != self._name]
        if self._data and (twins := [member.name for member in others if member.data == self._data]):
            raise InputError(f"{some(twins)} has the same data as this site. One of you has given the wrong folder.")
        if wrong := [m.name for m in others if self._pins.get(m.name.casefold(), m.identity) != m.identity]:
            raise DistrustError(
                f"the identity of {some(wrong)} is not the one under [peers] in site.toml. No sums were sent to it. "
                "Phone that site: unless it has a new identity, somebody is posing as it."
            )

    def _compare(self, code: str, session: PartySession) -> None:
        record = self._run.record
        self._operator.tell(f"Safety code: {code}")
        # The compensator has nothing to lose: its masks fit only sites that see the same members as it does.
        if self._pins or self._name == COMPENSATOR or (record.compared and code == record.safety_code):
            record.compared = True
        elif self._operator.is_there:
            session.announce(State.COMPARING)
            if not self._operator.has_compared(code, session.check_alive):
                raise DistrustError("the safety codes differ, so somebody may be posing as a site. No sums were sent.")
            session.announce(State.READY)
            record.compared = True
        else:
            self._operator.tell("It was not compared. To rule out a hub that poses as the others, pin them.")
            record.compared = False
        record.safety_code = code
        self._run.save()
