"""What a site or the compensator runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from fedomics.boundary.compensator import compensate
from fedomics.boundary.gate import Gate
from fedomics.boundary.history import judge
from fedomics.boundary.ledger import Ledger
from fedomics.boundary.roster import COMPENSATOR
from fedomics.errors import FedomicsError, PolicyError, StoppedError
from fedomics.inputs.site import load
from fedomics.methods.alone import check_alone
from fedomics.methods.influence import Forecast
from fedomics.network.closing import receive_closing
from fedomics.network.home import Home, RunFolder
from fedomics.network.operator import RESTARTED, Operator
from fedomics.network.participation import data_digest, participation, values_digest
from fedomics.network.plan import Plan
from fedomics.network.trust import Doorkeeper
from fedomics.report.assemble import assemble, site_result
from fedomics.report.consent import describe, describe_addition
from fedomics.report.folder import check_folder
from fedomics.report.result import Result
from fedomics.run import take_part
from fedomics.stats.blas import one_blas_thread
from fedomics.text import printable
from fedomics.transport.party_session import PartySession
from fedomics.transport.session import RestartError

Answer = TypeVar("Answer")

_MOST_ATTEMPTS = 20  # a hub that lies could learn a little more from each


class SiteParty:
    """Making one checks all that can be checked without the network."""

    def __init__(self, plan: Plan, name: str, folder: Path, out: Path, run: RunFolder, operator: Operator) -> None:
        self._plan, self._name, self._out, self._run, self._operator = plan, name, out, run, operator
        self._site = load(folder, plan.study.input_rules)
        check_alone(plan.study, self._site.cohort)
        check_folder(out, [step.name for step in plan.study.steps])
        self._ledger = run.ledger(Ledger.new(name, plan.study.name, plan.terms, plan.sites))
        self._forecast = Forecast(plan.study, self._site.cohort)
        self._own = participation(plan.study, plan.sites, self._site.cohort, self._forecast)
        self._doorkeeper = Doorkeeper(plan, name, self._site.peers, run, operator, values_digest(self._own, plan))
        self.data_digest = data_digest(self._own, self._site.cohort)

        policy = self._site.policy
        policy.check_terms(plan.terms, len(plan.sites))
        if not self._ledger.has_released:
            run.note(self._own)  # before looking, so that two studies that are joined at once see each other
        elif self.data_digest != run.record.data:
            raise PolicyError(
                "this site's data have changed since it sent sums for this invitation, and the difference between two "
                "runs would give the change away. Restore the files and site.toml, or ask for a new invitation."
            )
        self._addition = (
            None if policy.public_data else judge(self._own, run.home.history(run.folder), policy.min_group)
        )

    @property
    def adds_to(self) -> list[str]:
        return self._addition.earlier if self._addition else []

    def is_approved(self, more: str = "") -> bool:
        if not self._operator.approves(self.description() + more):
            return False
        return self._addition is None or self._operator.approves_anew(describe_addition(self._addition))

    def description(self) -> str:
        cohort, policy = self._site.cohort, self._site.policy
        refusals = f"min_sites = {policy.min_sites}, min_group = {policy.min_group}"
        features = sum(len(layer.features) for layer in (cohort, *cohort.layers.values()))
        lines = [
            f"Sites: {', '.join(self._plan.sites)}",
            f"This site is {self._name}, with {len(cohort.samples):,} samples and {features:,} features.",
            f"Its policy: {'public data, so NOTHING IS REFUSED' if policy.public_data else refusals}.",
            *(f"note: {note}" for note in self._site.notes),
        ]
        return "\n".join([describe(self._plan.study), "", *map(printable, lines)])

    def take_part(self, session: PartySession) -> Result:
        with one_blas_thread():
            return _until_all_are_done(lambda: self._attempt(session), session, self._operator)

    def _attempt(self, session: PartySession) -> Result:
        study, record, ledger = self._plan.study, self._run.record, self._ledger
        if len({entry.attempt for entry in ledger.entries}) >= _MOST_ATTEMPTS:
            raise PolicyError(f"this run has started {_MOST_ATTEMPTS} times. The coordinator must invite anew.")
        link = session.open_attempt()
        record.attempts, record.data = record.attempts + 1, self.data_digest
        ledger.attempt = record.attempts
        self._run.save()
        trust = self._doorkeeper.trust(session, ledger.has_released)
        gate = Gate(link, self._name, self._plan.terms, self._site.policy, ledger, trust)
        try:
            findings = take_part(study, self._site.cohort, gate, self._forecast)
        finally:
            if gate.influence is not None:
                for sample, exposure in zip(self._own.samples, gate.influence.to_outsider, strict=True):
                    sample.exposure = float(exposure)
                self._run.note(self._own)
        closing = receive_closing(link, findings)
        own = site_result(study, self._name, findings, ledger, self._site.notes)
        result = assemble(study, findings, {self._name: own}, *closing)
        result.save(self._out, self._operator.tell)
        return result


class CompensatorParty:
    data_digest = ""
    adds_to: list[str] = []

    def __init__(self, plan: Plan, run: RunFolder, operator: Operator) -> None:
        self._plan, self._operator = plan, operator
        self._doorkeeper = Doorkeeper(plan, COMPENSATOR, {}, run, operator)

    def is_approved(self, more: str = "") -> bool:
        return self._operator.approves(self.description() + more)

    def description(self) -> str:
        return (
            f"Study: {printable(self._plan.study.name)}\nSites: {', '.join(self._plan.sites)}\n\n"
            "You are the compensator. You hold no data and see no totals. You send numbers that cancel the sites' "
            "masks.\nThe sites rely on your not colluding with the coordinator."
        )

    def take_part(self, session: PartySession) -> None:
        def attempt() -> None:
            compensate(session.open_attempt(), self._plan.terms, self._doorkeeper.trust(session, has_released=False))

        _until_all_are_done(attempt, session, self._operator)


@contextmanager
def prepare(
    plan: Plan, name: str, site: Path | None, out: Path | None, beside: Path, operator: Operator
) -> Iterator[SiteParty | CompensatorParty]:
    """The compensator has no site folder, and keeps its identity `beside` its invitation."""
    if name == COMPENSATOR:
        if site is not None:
            raise FedomicsError("this is the compensator, which takes no site folder")
        with Home(beside).run(plan.digest) as run:
            yield CompensatorParty(plan, run, operator)
    else:
        if site is None or out is None:
            raise FedomicsError(f"this is the site {name}. Give its folder, and --out.")
        with Home(site).run(plan.digest) as run:
            yield SiteParty(plan, name, site, out, run, operator)


def _until_all_are_done(attempt: Callable[[], Answer], session: PartySession, operator: Operator) -> Answer:
    answers: list[Answer] = []
    while True:
        try:
            answers = [attempt()]
            session.wait_until_done()
            return answers[0]
        except RestartError:
            operator.tell(RESTARTED)
        except (StoppedError, KeyboardInterrupt) as error:
            if not answers:
                raise
            operator.tell(f"This party has finished, though others may not have. {error}")
            return answers[0]
