"""A party's long-lived signing key. It vouches for the masking keys, which the hub could otherwise swap for its own."""

from functools import lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


class Identity:
    def __init__(self, secret: bytes | None = None) -> None:
        self._key = Ed25519PrivateKey.generate() if secret is None else Ed25519PrivateKey.from_private_bytes(secret)
        self.public = self._key.public_key().public_bytes_raw().hex()

    @property
    def secret(self) -> bytes:
        return self._key.private_bytes_raw()

    def sign(self, statement: bytes) -> str:
        return self._key.sign(statement).hex()


@lru_cache(2048)  # simulated sites all check the same signatures
def has_signed(public: str, statement: bytes, signature: str) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public)).verify(bytes.fromhex(signature), statement)
    except (InvalidSignature, ValueError):
        return False
    return True
