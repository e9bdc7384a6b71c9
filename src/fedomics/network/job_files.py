"""A study as a FLARE job, which is configuration only, and a site's approval of it."""

import json
from pathlib import Path

from cryptography import x509

from fedomics.errors import FedomicsError, StudyError
from fedomics.inputs.annotation import annotation_to_json, read_annotation
from fedomics.network.invitations import ANNOTATION_FILE
from fedomics.network.operator import Operator
from fedomics.network.party import prepare
from fedomics.network.plan import Plan, Planned
from fedomics.storage import store, write_private_folder
from fedomics.study.schema import Study
from fedomics.transport.party_session import DeclinedError

PLAN_FILE = "plan.json"
TASK = "fedomics"
CONTROLLER, EXECUTOR = "fedomics.network.job.StudyController", "fedomics.network.job.StudyExecutor"


class Approval(Planned):
    site: Path | None
    out: Path | None
    data: str  # a digest of what was approved
    adds_to: list[str]  # the earlier studies that the approval knew of


def write_job(study: Path, sites: list[str], folder: Path) -> Path:
    """Returns the file that the sites approve."""
    plan = Plan.new(Study.read(study, StudyError), sites)
    settings = {
        "meta.json": {
            "name": f"fedomics-{plan.run}",
            "deploy_map": {"app": ["server", *plan.parties]},
            "min_clients": len(plan.parties),
            "mandatory_clients": plan.parties,
        },
        "app/config/config_fed_server.json": {"format_version": 2, "workflows": [{"id": TASK, "path": CONTROLLER}]},
        "app/config/config_fed_client.json": {
            "format_version": 2,
            "executors": [{"tasks": [TASK], "executor": {"path": EXECUTOR, "args": {"digest": plan.digest}}}],
        },
    }
    files = {name: json.dumps(keys, indent=2).encode() for name, keys in settings.items()}
    files[f"app/config/{PLAN_FILE}"] = Planned(plan=plan).to_json()
    files[f"app/config/{ANNOTATION_FILE}"] = annotation_to_json(read_annotation(plan.study.features, study.parent))
    write_private_folder(folder, files)
    return folder / "app/config" / PLAN_FILE


def approval_path(workspace: Path, digest: str) -> Path:
    """In the client's own folder, which no job can write to."""
    return workspace / "local" / "fedomics" / f"{bytes.fromhex(digest).hex()[:32]}.json"


def approve(plan_file: Path, site: Path | None, out: Path | None, workspace: Path, operator: Operator) -> Path:
    plan, name = Planned.load(plan_file, f"a job's {PLAN_FILE}").plan, _client_name(workspace)
    if name not in plan.parties:
        raise FedomicsError(f"this FLARE client is {name!r}, and the job is for {', '.join(plan.parties)}")
    path = approval_path(workspace, plan.digest)
    with prepare(plan, name, site, out, workspace, operator) as party:
        if not party.is_approved():
            path.unlink(missing_ok=True)
            raise DeclinedError("you declined. This client will refuse the job.")
        site, out = (None if place is None else place.resolve() for place in (site, out))
        store(path, Approval(plan=plan, site=site, out=out, data=party.data_digest, adds_to=party.adds_to).to_json())
    return path


def _client_name(workspace: Path) -> str:
    try:
        certificate = x509.load_pem_x509_certificate((workspace / "startup" / "client.crt").read_bytes())
    except (OSError, ValueError):
        raise FedomicsError(f"{workspace} is not a FLARE client's folder: it has no startup/client.crt") from None
    return str(certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value)
