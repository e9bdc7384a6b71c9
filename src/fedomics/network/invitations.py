"""The hub's folder, and the one file that each party gets from it."""

import ipaddress
import re
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Self

import pandas as pd
from pydantic import AwareDatetime, Field, model_validator

from fedomics.boundary.wire import HUB
from fedomics.errors import FedomicsError
from fedomics.inputs.annotation import annotation_from_json, annotation_to_json
from fedomics.network.plan import Plan, Planned
from fedomics.storage import write_private_folder
from fedomics.study.toml import Table
from fedomics.transport.credentials import Credentials

HUB_FILE, ANNOTATION_FILE, SUFFIX = "hub.json", "annotation.json", ".invite"

_VALID = timedelta(days=90)


class Address(Table):
    host: Annotated[str, Field(max_length=253)]
    port: Annotated[int, Field(ge=1, le=65535)]

    @model_validator(mode="after")
    def _plain_host(self) -> Self:
        try:
            ipaddress.ip_address(self.host)
        except ValueError:
            if not re.fullmatch(
                r"([a-z0-9][a-z0-9-]{0,62}\.)*[a-z][a-z0-9-]{0,62}", self.host, re.ASCII | re.IGNORECASE
            ):
                raise ValueError(f"{self.host!r} is not a host name or address. Give no scheme and no port.") from None
        return self

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Invitation(Planned):
    """The hub's own file is one too."""

    name: str
    hub: Address
    expires: AwareDatetime
    credentials: Credentials

    @classmethod
    def open(cls, path: Path, what: str) -> Self:
        invitation = cls.load(path, what)
        try:
            invitation.credentials.context(server=False)
            if invitation.name not in (HUB, *invitation.plan.parties):
                raise ValueError
        except (ssl.SSLError, ValueError):
            raise FedomicsError(f"{path} is damaged. Ask the coordinator to send it again.") from None
        if datetime.now(UTC) > invitation.expires:
            raise FedomicsError(f"{path} expired on {invitation.expires:%Y-%m-%d}. The coordinator must invite anew.")
        with suppress(OSError):  # mail programs save it for all to read
            path.chmod(0o600)
        return invitation


def write_invitations(plan: Plan, hub: Address, annotation: pd.DataFrame | None, folder: Path) -> dict[str, Path]:
    from fedomics.transport.flare.provision import provision

    expires = datetime.now(UTC) + _VALID
    names = {name: name + SUFFIX for name in plan.parties}
    files = {
        names.get(name, HUB_FILE): Invitation(plan=plan, name=name, hub=hub, expires=expires, credentials=own).to_json()
        for name, own in provision(plan.run, hub.host, plan.parties, expires).items()
    }
    write_private_folder(folder, files | {ANNOTATION_FILE: annotation_to_json(annotation)})
    return {name: folder / file for name, file in names.items()}


def read_stored_annotation(folder: Path) -> pd.DataFrame | None:
    try:
        return annotation_from_json((folder / ANNOTATION_FILE).read_bytes())
    except (OSError, ValueError, TypeError):
        raise FedomicsError(f"{folder / ANNOTATION_FILE} is missing or damaged") from None
