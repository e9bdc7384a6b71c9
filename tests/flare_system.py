"""A stock FLARE server and clients, provisioned and started as FLARE's manual says.

FLARE looks for its own address by aiming a socket at a private one, so use this only in `isolated`.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import yaml

from fedomics.network.job_files import CONTROLLER, EXECUTOR

ADMIN = "admin@example.org"
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def isolated(*command):
    """With its own loopback, and no process that outlives it."""
    return [*UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *map(str, command)]


def can_isolate():
    with suppress(OSError):
        return subprocess.run(isolated("true"), capture_output=True).returncode == 0
    return False


class FlareSystem:
    def __init__(self, folder, clients):
        participants = [
            {"name": "localhost", "type": "server", "org": "hub", "fed_learn_port": 8002},
            {"name": ADMIN, "type": "admin", "org": "hub", "role": "project_admin"},
            *({"name": name, "type": "client", "org": "site"} for name in clients),
        ]
        builders = ["workspace.WorkspaceBuilder", "static_file.StaticFileBuilder", "cert.CertBuilder"]
        project = {"api_version": 3, "name": "flare", "description": "", "participants": participants}
        project["builders"] = [{"path": f"nvflare.lighter.impl.{name}"} for name in builders]
        (folder / "project.yml").write_text(yaml.safe_dump(project))
        provision = [sys.executable, "-m", "nvflare.lighter.provision", "-p", "project.yml", "-w", "."]
        subprocess.run(provision, cwd=folder, check=True, capture_output=True)
        self.kits, self._processes = folder / "flare/prod_00", []
        self._start("localhost", "server", CONTROLLER, "org=hub")
        for name in clients:
            self._start(name, "client", EXECUTOR, "org=site", f"uid={name}")

        from nvflare.fuel.flare_api.flare_api import new_secure_session

        self.admin = new_secure_session(ADMIN, str(self.kits / ADMIN), timeout=120)

    def _start(self, name, role, allowed, *settings):
        kit = self.kits / name
        defaults = (kit / "local/resources.json.default").read_text()
        resources = json.loads(defaults.replace("/tmp/nvflare", str(kit / "storage")))
        resources["class_allow_list"].append(allowed)
        (kit / "local/resources.json").write_text(json.dumps(resources))
        program = ["-m", f"nvflare.private.fed.app.{role}.{role}_train", "-m", kit, "-s", f"fed_{role}.json"]
        with Path(kit, "console.log").open("w") as log:
            command = [sys.executable, *program, "--set", "secure_train=true", "config_folder=config", *settings]
            self._processes.append(subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True))

    def run(self, job):
        """The job's status, and the folder that the admin downloads."""
        job_id = self.admin.submit_job(str(job))
        self.admin.monitor_job(job_id, timeout=240, poll_interval=0.3)
        return self.admin.get_job_meta(job_id)["status"], Path(self.admin.download_job_result(job_id), "workspace")

    def close(self):
        self.admin.close()
        for process in self._processes:
            os.killpg(process.pid, signal.SIGKILL)
