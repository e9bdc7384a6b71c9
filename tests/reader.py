"""Somebody who follows a page of the manual, block by block.

- A block whose first line is `# NAME.toml` or `# NAME.py` is saved under that name, and a diff is applied.
- Other Python is run. Blocks in a row are one program.
- Each line of a shell block is run, and must succeed. The parties of a study run side by side, on loopback.
- A text block is what the last command printed, give or take a little in its numbers.
- A `# writes` comment, and a table headed "File", name files that must then exist.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from itertools import groupby
from pathlib import Path

import helpers
import pytest
from consortium import DEADLINE, free_port, until
from manual import Block, Markdown

import fedomics

_NUMBER = r"\d[\d,]*\.?\d*"
_PLACEHOLDER = r"\b(SITE|STEP|ID)\b"


class Reader:
    def __init__(self, folder, programs=Path(sys.executable).parent, inherit=lambda name: True):
        self.folder, self._port, self._printed, self._unused = folder, str(free_port()), "", set()
        kept = {name: value for name, value in os.environ.items() if inherit(name)}
        self._variables = kept | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "BROWSER": "true"}
        self._variables["no_proxy"] = self._variables["NO_PROXY"] = "127.0.0.1"
        self._started, self._logs = {}, Path(tempfile.mkdtemp(dir=folder.parent))
        (self._logs / "answers").write_text("yes\n")

    def follow(self, blocks):
        try:
            for is_program, run in groupby(blocks, lambda block: block.language == "python" and not _name(block)):
                for block in [Block("python", "".join(text for _, text in run))] if is_program else run:
                    self._take(block)
        finally:
            for process in self._started:
                process.kill()
                process.wait()
        assert not self._unused, "no command reads these"

    def finds_the_files(self, page):
        """Paths start at the folder, or at `out` in it. A cell that starts with "Columns" names some of the file's."""
        for names, holds, *_ in page.rows("File"):
            for name in [] if names.endswith("if any") else Markdown(names).code():
                pattern = re.sub(_PLACEHOLDER, "*", name)
                found = [*self.folder.glob(pattern), *self.folder.glob(f"out/{pattern}")]
                assert found, f"no {name}"
                if holds.startswith("Columns"):
                    header = found[0].read_text("utf-8").partition("\n")[0].split("\t")
                    promised = Markdown(holds.partition(". ")[0]).code()
                    assert [column for column in header if column in promised] == promised, name

    def run(self, command):
        self._printed = self._finish(self._start(command))
        return self._printed

    def _take(self, block):
        if name := _name(block):
            self._path(name).write_text(block.text, "utf-8")
            self._unused |= {name.removesuffix("/site.toml")} if block.language == "toml" else set()
        elif block.language == "diff":
            self._apply(block.text)
        elif block.language == "python":
            self.run(shlex.join(["python", "-c", block.text]))
        elif block.language == "sh":
            self._type(block.text.splitlines())
        elif block.language == "text":
            self._compare(block.text)
        else:
            pytest.fail(f"this block is neither run nor accounted for:\n{block.text}")

    def _path(self, name):
        """A page that changes the source gets a copy of it."""
        if name.startswith("src/") and not (self.folder / "src").exists():
            shutil.copytree(Path(fedomics.__file__).parent, self.folder / "src/fedomics")
            self._variables["PYTHONPATH"] = str(self.folder / "src")
        return self.folder / name

    def _apply(self, diff):
        """Lines without any context go at the end."""
        first, *lines = diff.splitlines(keepends=True)
        path = self._path(first.removeprefix("--- ").strip())
        before, after = ("".join(line[1:] for line in lines if line[0] in signs) for signs in (" -", " +"))
        text = path.read_text("utf-8")
        assert not before or text.count(before) == 1, diff
        path.write_text(text.replace(before, after) if before else text + after, "utf-8")

    def _type(self, lines):
        parties = {}
        for line in filter(None, lines):
            line = re.sub(r"--host \S+ --port \d+", f"--host 127.0.0.1 --port {self._port}", line)
            words = shlex.split(line, comments=True)
            assert "invite" not in words or "127.0.0.1" in words, line
            self._unused -= set(words)
            if words[0] == "Rscript":
                helpers.require(shutil.which("Rscript"), "R with edgeR")
            if words[0] == "cd":
                self.folder /= words[1]
            elif words[:2] == ["fedomics", "ui"]:
                self._visit(self._start(line))
            elif words[:2] in (["fedomics", "coordinate"], ["fedomics", "join"]):
                parties[words[2]] = self._start(line)
            else:
                self.run(line)
        if parties:
            self._hold_the_study(parties)

    def _hold_the_study(self, parties):
        """The sites that the page does not show join as well."""
        for name in (path.stem for path in self.folder.glob("hub/*.invite")):
            if (invitation := f"hub/{name}.invite") not in parties:
                parties[invitation] = self._start(f"fedomics join {invitation} sites/{name} --out at-{name} --yes")
        processes = parties.values()
        until(lambda: any(p.poll() for p in processes) or None not in [p.poll() for p in processes])
        for process in sorted(processes, key=lambda process: not process.returncode):  # a failure first
            self._finish(process)

    def _visit(self, server):
        log = self._started[server][1]
        until(lambda: "Ctrl-C" in log.read_text() or server.poll() is not None)
        address = re.search(r"http://127\.0\.0\.1:\S+", log.read_text())
        assert address, log.read_text()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address[0]) as answer:
            assert b"demo" in answer.read()

    def _compare(self, shown):
        printed = "".join(self._printed.splitlines(keepends=True)[-shown.count("\n") :])
        assert re.split(_NUMBER, printed) == re.split(_NUMBER, shown)
        got, want = ([float(n.replace(",", "")) for n in re.findall(_NUMBER, text)] for text in (printed, shown))
        assert got == pytest.approx(want, rel=0.01), printed

    def _start(self, command):
        """Any question is answered with yes."""
        log = self._logs / f"{len(self._started)}.log"
        with (self._logs / "answers").open("rb") as typed, log.open("wb") as file:
            process = subprocess.Popen(
                ["bash", "-c", command], stdin=typed, stdout=file, stderr=file, cwd=self.folder, env=self._variables
            )
        self._started[process] = command, log
        return process

    def _finish(self, process):
        command, log = self._started[process]
        status, printed = process.wait(3 * DEADLINE), log.read_text("utf-8")
        assert status == 0, f"{command}\n{printed}"
        for names in re.findall(r"# writes ([\w./ -]+)", command):
            assert not [name for name in names.split(" and ") if not (self.folder / name).is_file()], command
        return printed


def _name(block):
    found = re.match(r"# (\S+\.(toml|py))\n", block.text)
    return found and found[1]
