"""What the coordinator runs."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from fedomics.boundary.hub import Hub
from fedomics.boundary.roster import safety_code
from fedomics.errors import StoppedError
from fedomics.inputs.cohort import Cohort
from fedomics.network.closing import send_closing
from fedomics.network.operator import RESTARTED, Operator
from fedomics.network.plan import Plan
from fedomics.progress import Progress
from fedomics.report.assemble import assemble
from fedomics.report.result import Result
from fedomics.run import method_of, take_part
from fedomics.stats.blas import one_blas_thread
from fedomics.transport.hub_session import HubSession
from fedomics.transport.packets import Carrier
from fedomics.transport.session import Patience, RestartError


def lead(
    plan: Plan, annotation: pd.DataFrame | None, out: Path, carrier: Carrier, patience: Patience, operator: Operator
) -> Result:
    study, saved = plan.study, False
    with one_blas_thread(), HubSession(carrier, plan.parties, patience, operator.show) as session:
        for step in study.steps:
            method_of(step)  # loads the kernels while the sites arrive
        while True:
            try:
                links, clock = session.open_attempt(), Progress(visible=False)
                hub = Hub(links, plan.terms, _reporter(plan, clock, session))
                operator.tell(f"Safety code: {safety_code(plan.terms, hub.members)}")
                findings = take_part(study, Cohort.empty(study), hub)
                clock.report("")
                closing = hub.finish(), annotation, clock.seconds
                result = assemble(study, findings, {}, *closing)
                result.save(out, operator.tell)
                saved = True
                send_closing([links[name] for name in plan.sites], findings, closing)  # a site here writes after us
                session.wait_until_done()
                return result
            except RestartError:
                operator.tell(RESTARTED)
            except StoppedError as error:
                raise StoppedError(f"{error}{' The shared results were already whole.' * saved}") from None


def _reporter(plan: Plan, clock: Progress, session: HubSession) -> Callable[[str, int], None]:
    steps = [step.name for step in plan.study.steps]

    def report(phase: str, rounds: int) -> None:
        clock.report(phase)
        place = ""
        with suppress(ValueError):
            place = f"step {steps.index(phase.partition(':')[0]) + 1} of {len(steps)}, "
        session.report(f"{place}{phase} (round {rounds})")

    return report
