"""The coordinator's form. It holds text as typed, under names such as `steps.2.tests.1.term`."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import tomli_w
from pydantic import BaseModel

from fedomics.boundary.policy import Policy
from fedomics.errors import FedomicsError, StudyError
from fedomics.network.invitations import Address
from fedomics.network.plan import Plan
from fedomics.study.catalogue import CATALOGUE
from fedomics.study.names import check_distinct
from fedomics.study.rules import FeatureRules, SampleRules
from fedomics.study.schema import Study
from fedomics.study.steps import Comparison
from fedomics.web.study_fields import as_text, fields_of

_LISTS = ("matrices", "site_order")
_NEW_ROWS = {"variables": {"kind": "levels"}, "steps": {"method": "edger-ql"}}
_EXAMPLE = {
    "name": "my study",
    "variables": {"condition": ["control", "case"]},
    "steps": [
        {
            "name": "expression",
            "method": "edger-ql",
            "formula": "~ site + condition",
            "tests": {"main": {"term": "condition"}},
        }
    ],
}


class Verdict(NamedTuple):
    problems: list[tuple[str, str]]  # the field or row, and what is wrong there
    study: Study | None
    remark: str


class StudyForm(dict[str, str]):
    def __missing__(self, key: str) -> str:
        return ""

    @classmethod
    def example(cls) -> "StudyForm":
        return cls(port="8443").showing(Study.model_validate(_EXAMPLE))

    def showing(self, study: Study) -> "StudyForm":
        """That study, with this form's sites and hub."""
        form = StudyForm({key: self[key] for key in ("sites", "host", "port")})

        def put(place: str, keys: dict[str, Any]) -> None:
            form.update({place + key: as_text(value) for key, value in keys.items()})

        keys = study.model_dump(mode="json", exclude_unset=True)
        for row, (name, kind) in enumerate(keys.pop("variables", {}).items()):
            put(
                f"variables.{row}.",
                {"name": name} | ({"kind": kind} if isinstance(kind, str) else {"kind": "levels", "levels": kind}),
            )
        for row, (name, values) in enumerate(keys.setdefault("samples", {}).pop("keep", {}).items()):
            put(f"keep.{row}.", {"name": name, "values": values})
        for row, step in enumerate(keys.pop("steps")):
            for number, (name, test) in enumerate(step.pop("tests", {}).items()):
                if isinstance(test.get("contrast"), list):
                    test["contrast"] = "; ".join(test["contrast"])
                put(f"steps.{row}.tests.{number}.", test | {"name": name})
            put(f"steps.{row}.", step)
        for table in ("samples", "features"):
            put(f"{table}.", keys.pop(table, {}))
        put("", keys)
        return form

    def rows(self, table: str) -> list[str]:
        """Such as `steps.0`, in order."""
        pattern = re.compile(rf"{re.escape(table)}\.([0-9]{{1,6}})\.")
        numbers = {int(found[1]) for found in map(pattern.match, self) if found}
        return [f"{table}.{number}" for number in sorted(numbers)]

    def add(self, table: str) -> None:
        number = max((int(row.rpartition(".")[2]) + 1 for row in self.rows(table)), default=0)
        self.update({f"{table}.{number}.{key}": text for key, text in {"name": "", **_NEW_ROWS.get(table, {})}.items()})

    def remove(self, row: str) -> dict[str, str]:
        return {key.removeprefix(row): self.pop(key) for key in list(self) if key.startswith(f"{row}.")}

    def raise_step(self, row: str) -> None:
        if row in (rows := self.rows("steps"))[1:]:
            other = rows[rows.index(row) - 1]
            for place, fields in ((other, self.remove(row)), (row, self.remove(other))):
                self.update({place + key: text for key, text in fields.items()})

    @property
    def sites(self) -> list[str]:
        return _words(self["sites"].replace(";", ","))

    def judge(self) -> Verdict:
        """By the same models as a study file and `fedomics invite`."""
        problems: list[tuple[str, str]] = []

        @contextmanager
        def at(locate: Callable[[str], tuple[str, str]]) -> Iterator[None]:
            try:
                yield
            except (FedomicsError, ValueError, csv.Error) as error:
                problems.extend(locate(line.removeprefix(": ")) for line in str(error).split("\n"))

        study = None
        with at(self._locate):
            study = Study.checked(self._keys(), "", StudyError)
        with at(lambda text: ("sites", text.removeprefix("--sites: ").removeprefix("sites: "))):
            if not self.sites:
                raise ValueError("name the sites that you will invite")
            Plan.new(study or Study.model_validate(_EXAMPLE), self.sites)
        with at(lambda text: ("port", text.removeprefix("port: ")) if text.startswith("port") else ("host", text)):
            if not self["host"].strip():
                raise ValueError("give this computer's name or address, as the sites reach it")
            Address.checked({"host": self["host"].strip("[] "), "port": self["port"]}, "", FedomicsError)
        is_few = not problems and len(self.sites) < Policy().min_sites
        return Verdict(
            problems,
            study,
            f"Sites refuse a run with fewer than {Policy().min_sites}, unless they lower that." * is_few,
        )

    def _keys(self) -> dict[str, Any]:
        variables = {
            name: _words(self[f"{row}.levels"]) if self[f"{row}.kind"] == "levels" else self[f"{row}.kind"]
            for name, row in self._named("variables", "variable")
        }
        keep = {name: _words(self[f"{row}.values"]) for name, row in self._named("keep", "column")}
        samples = self._filled("samples.", SampleRules) | ({"keep": keep} if keep else {})
        features = self._filled("features.", FeatureRules, "annotation")
        tables = {"variables": variables, "samples": samples, "features": features}
        steps = [self._step(row) for row in self.rows("steps")]
        return (
            self._filled("", Study, "name") | {key: table for key, table in tables.items() if table} | {"steps": steps}
        )

    def _step(self, row: str) -> dict[str, Any]:
        method = CATALOGUE.get(self[f"{row}.method"])
        model = method.keys if method else BaseModel
        keys = self._filled(f"{row}.", model, "name", "method")
        if "tests" in model.model_fields:
            tests = self._named(f"{row}.tests", "test")
            keys["tests"] = {name: self._filled(f"{test}.", Comparison) for name, test in tests}
        return keys

    def _named(self, table: str, what: str) -> list[tuple[str, str]]:
        named = [(self[f"{row}.name"].strip(), row) for row in self.rows(table)]
        if not all(name for name, _ in named):
            raise ValueError(f"each {what} needs a name")
        check_distinct((name for name, _ in named), what)
        return named

    def _filled(self, place: str, model: type[BaseModel], *also: str) -> dict[str, Any]:
        """An empty field leaves the key at its default."""
        defaults = dict.fromkeys(also, "") | {field.key: field.default for field in fields_of(model)}
        texts = {key: self[place + key].strip() for key in defaults}
        return {key: _value(key, text) for key, text in texts.items() if text not in ("", defaults[key])}

    def _locate(self, message: str) -> tuple[str, str]:
        """The field that a message is about, and the message without the words that say so."""
        steps = self.rows("steps")
        message = message.replace("this key is required", "this is needed")
        if found := re.match(r"steps (\d+)((?:\.[^:]+)?): (.*)", message):
            row = steps[int(found[1]) - 1]
            for test in self.rows(f"{row}.tests"):
                if (found[2] + ".").startswith(start := f".tests.{self[f'{test}.name'].strip()}."):
                    return f"{test}.{found[2][len(start) :]}", found[3]
            return row + found[2], "add a test" if found[2] == ".tests" else found[3]
        for row in steps:
            if message.startswith(start := f"step {self[f'{row}.name'].strip()!r}: "):
                rest = message.removeprefix(start)
                for test in self.rows(f"{row}.tests"):
                    if rest.startswith(start := f"test {self[f'{test}.name'].strip()!r}: "):
                        return test, rest.removeprefix(start)
                return row, rest
        for row in self.rows("variables"):
            if message.startswith(start := f"variables.{self[f'{row}.name'].strip()}: "):
                return row, message.removeprefix(start)
        place, _, rest = message.partition(": ")
        return (place, rest) if place in self else ("", message)


def as_toml(study: Study) -> str:
    return tomli_w.dumps(study.model_dump(mode="json", exclude_unset=True, exclude_none=True))


def _words(text: str) -> list[str]:
    return [
        word.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for word in row if word.strip()
    ]


def _value(key: str, text: str) -> Any:
    if key == "k" and "," in text:
        return [int(word) if word.isdecimal() else word for word in _words(text)]
    if key == "contrast" and ";" in text:
        return text.split(";")
    return _words(text) if key in _LISTS else text
