"""Certificates for a hub and its parties, from FLARE's provisioning."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID
from nvflare.lighter.utils import Identity, generate_cert, serialize_cert, serialize_pri_key

from fedomics.boundary.wire import HUB
from fedomics.transport.credentials import Credentials


def endpoints(parties: Sequence[str]) -> dict[str, str]:
    """FLARE's name for everyone, which is also on the certificates. It takes only plain letters, and sites may not."""
    return {HUB: "server"} | {name: f"party-{number}" for number, name in enumerate(parties, start=1)}


def provision(run: str, host: str, parties: Sequence[str], expires: datetime) -> dict[str, Credentials]:
    authority, authority_key = Identity(f"fedomics-{run}"), ec.generate_private_key(ec.SECP256R1())
    dates = {"not_valid_before": datetime.now(UTC) - timedelta(days=1), "not_valid_after": expires}  # clocks differ
    root = generate_cert(authority, authority, authority_key, authority_key.public_key(), ca=True, **dates)

    def issue(name: str, endpoint: str) -> Credentials:
        key = ec.generate_private_key(ec.SECP256R1())
        # With its purpose on it, a site's certificate cannot serve as the hub's.
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if name == HUB else ExtendedKeyUsageOID.CLIENT_AUTH
        certificate = generate_cert(
            Identity(endpoint),
            authority,
            authority_key,
            key.public_key(),
            server_default_host=host if name == HUB else None,
            extra_extensions=[(x509.ExtendedKeyUsage([purpose]), False)],
            **dates,
        )
        return Credentials(
            authority=serialize_cert(root).decode(),
            certificate=serialize_cert(certificate).decode(),
            key=serialize_pri_key(key).decode(),
        )

    return {name: issue(name, endpoint) for name, endpoint in endpoints(parties).items()}
