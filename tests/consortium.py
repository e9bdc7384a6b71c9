"""A hub and its sites as separate processes on loopback, started as users start them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import helpers
import tomli_w

import fedomics

FAULTY = Path(__file__).parent / "network" / "faulty.py"
DEADLINE = 240  # against hanging, not a measure of speed


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, what=lambda: ""):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline, what()
        time.sleep(0.05)


def tables(out):
    return {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*.tsv")}


class Process:
    def __init__(self, log, arguments, fault=None, stdin=subprocess.DEVNULL, **variables):
        program = [FAULTY, fault] if fault else ["-m", "fedomics"]
        environment = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        self._log = log
        with log.open("wb") as file:
            self.popen = subprocess.Popen(
                [sys.executable, *map(str, [*program, *arguments])],
                stdin=stdin,
                stdout=file,
                stderr=file,
                cwd=log.parent,
                env=environment | variables,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
            )

    @property
    def output(self):
        return self._log.read_text()

    def says(self, text):
        until(lambda: self.popen.poll() is not None or text in self.output, lambda: self.output)
        assert text in self.output
        return self

    def ends(self):
        status = self.popen.wait(DEADLINE)
        assert "Traceback" not in self.output, self.output
        return status

    def succeeds(self):
        assert self.ends() == 0, self.output

    def fails(self, text):
        assert self.ends() == 1, self.output
        assert text in self.output.rpartition("error: ")[2], self.output

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Consortium:
    def __init__(self, folder, study=None, sites=None, host="127.0.0.1"):
        self.folder, self.port, self.processes = folder, free_port(), []
        if sites is None:
            helpers.write_sites(folder / "sites")
        for site in sites or ():
            shutil.copytree(site, folder / "sites" / site.name, copy_function=shutil.copyfile)
            (folder / "sites" / site.name).chmod(0o700)
        self.names = sorted(path.name for path in (folder / "sites").iterdir())
        self.study = folder / "study.toml"
        self.study.write_text(tomli_w.dumps(study or helpers.study()))
        self._host = host

    def invite(self, hub="hub"):
        self.invitations = fedomics.invite(self.study, self._host, self.port, self.names, self.folder / hub)
        return self

    def site(self, name):
        return self.folder / "sites" / name

    def out(self, name):
        return self.folder / "out" / name

    def start(self, *arguments, **keys):
        self.processes.append(Process(self.folder / f"{len(self.processes)}.log", arguments, **keys))
        return self.processes[-1]

    def coordinate(self, *options, **keys):
        return self.start("coordinate", "hub", "--out", self.out("hub"), *options, **keys)

    def join(self, name, *options, yes=True, **keys):
        site = [self.site(name), "--out", self.out(name)] if name in self.names else []
        return self.start("join", self.invitations[name], *site, *["--yes"] * yes, *options, **keys)

    def join_all(self, *options, but=None):
        return [self.join(name, *options) for name in self.invitations if name != but]

    def simulated(self):
        fedomics.simulate(self.study, [self.site(name) for name in self.names], out=self.folder / "simulated")
        return tables(self.folder / "simulated")

    def assert_same_as_simulated(self, hub=None):
        """Each site has the shared tables and its own, byte for byte, and nobody has another's."""
        expected = self.simulated()
        shared = {name: content for name, content in expected.items() if not name.startswith("sites/")}
        assert shared
        assert tables(hub or self.out("hub")) == shared
        for site in self.names:
            own = {name: content for name, content in expected.items() if name.startswith(f"sites/{site}/")}
            assert tables(self.out(site)) == shared | own

    def close(self):
        for process in self.processes:
            process.kill()
