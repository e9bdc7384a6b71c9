"""The two classes that a FLARE system allows in order to run studies as jobs."""

import traceback
from pathlib import Path
from threading import Event

from nvflare.apis.controller_spec import Task
from nvflare.apis.executor import Executor
from nvflare.apis.fl_constant import ReturnCode
from nvflare.apis.fl_context import FLContext
from nvflare.apis.impl.controller import Controller
from nvflare.apis.shareable import Shareable, make_reply
from nvflare.apis.signal import Signal

from fedomics.errors import FedomicsError, InputError
from fedomics.network.hub import lead
from fedomics.network.invitations import read_stored_annotation
from fedomics.network.job_files import PLAN_FILE, TASK, Approval, approval_path
from fedomics.network.operator import Log
from fedomics.network.party import prepare
from fedomics.network.plan import Planned
from fedomics.transport.flare.in_job import JobCarrier
from fedomics.transport.party_session import DeclinedError, PartySession
from fedomics.transport.session import Patience

_PATIENCE = Patience(wait=15 * 60)  # FLARE starts a job only when every client is there
_ANSWER_SECONDS = 10


class StudyController(Controller):  # type: ignore[misc]
    def start_controller(self, fl_ctx: FLContext) -> None:
        """There is nothing to prepare."""

    def stop_controller(self, fl_ctx: FLContext) -> None:
        """Nor to clear away."""

    def control_flow(self, abort_signal: Signal, fl_ctx: FLContext) -> None:
        workspace, job = fl_ctx.get_engine().get_workspace(), fl_ctx.get_job_id()
        config, run_folder = Path(workspace.get_app_config_dir(job)), Path(workspace.get_run_dir(job))
        log, answered = Log(run_folder / "fedomics.log"), Event()
        try:
            plan = Planned.load(config / PLAN_FILE, f"a job's {PLAN_FILE}").plan
            task = Task(TASK, Shareable(), task_done_cb=lambda **_: answered.set())
            self.broadcast(task, fl_ctx, targets=plan.parties, min_responses=len(plan.parties))
            carrier = JobCarrier(fl_ctx, abort_signal, at_hub=True)
            lead(plan, read_stored_annotation(config), run_folder / "results", carrier, _PATIENCE, log)
            answered.wait(_ANSWER_SECONDS)
        except FedomicsError as error:
            log.tell(f"error: {error}")
            self.system_panic(str(error), fl_ctx)


class StudyExecutor(Executor):  # type: ignore[misc]
    """Takes from the job only a digest, by which it finds the study that this site has approved."""

    def __init__(self, digest: str) -> None:
        super().__init__()
        self._digest = digest

    def execute(self, task_name: str, shareable: Shareable, fl_ctx: FLContext, abort_signal: Signal) -> Shareable:
        workspace = Path(fl_ctx.get_engine().get_workspace().get_root_dir())
        path = approval_path(workspace, self._digest)
        log = Log(path.with_suffix(".log"))
        session = PartySession(JobCarrier(fl_ctx, abort_signal, at_hub=False), _PATIENCE, log.show)
        # No error may reach FLARE's logger, which can stream to the server.
        try:
            with session:
                if not path.exists():
                    raise DeclinedError("a job came that this site has not approved")
                approval = Approval.load(path, "an approval")
                with prepare(
                    approval.plan, fl_ctx.get_identity_name(), approval.site, approval.out, workspace, log
                ) as party:
                    if party.data_digest != approval.data or not {*party.adds_to} <= {*approval.adds_to}:
                        raise InputError(
                            "this site's data or history have changed since the approval. Approve it again."
                        )
                    party.take_part(session)
            log.tell("The study is finished.")
        except FedomicsError as error:
            log.tell(f"error: {error}")
        except Exception:
            log.tell(traceback.format_exc())
        return make_reply(ReturnCode.OK)
