"""Masks that hide each party's term and cancel in the total.

Two parties that share a key draw the same stream from it. The one whose name sorts first adds it and the other
subtracts it. Who shares keys with whom is the only difference between the two schemes.
"""

from collections.abc import Mapping
from itertools import count

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedomics.boundary import ring
from fedomics.boundary.wire import FRAME_BYTES
from fedomics.errors import ProtocolError

_ZEROS = memoryview(bytes(FRAME_BYTES))
_BYTES_PER_NONCE = 1 << 35  # half of what GCM allows


class Masks:
    def __init__(self, name: str, secret: X25519PrivateKey, partners: Mapping[str, str], run_id: bytes) -> None:
        self._partners = []
        for partner, public_key in partners.items():
            try:
                agreed = secret.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(public_key)))
            except ValueError:
                raise ProtocolError(f"the masking key of {partner} is not valid") from None
            key = HKDF(SHA256(), length=32, salt=run_id, info=b"fedomics mask 1").derive(agreed)
            self._partners.append((algorithms.AES(key), ring.add if name < partner else ring.subtract))
        self._buffer = bytearray(FRAME_BYTES + 16)
        self._nonces = count()
        self._start_streams()

    def apply(self, integers: np.ndarray) -> None:
        """Mask one frame's integers in place. Partners must mask frames of the same sizes in the same order."""
        if self._drawn + integers.nbytes > _BYTES_PER_NONCE:
            self._start_streams()
        self._drawn += integers.nbytes
        mask, zeros = ring.like(integers, self._buffer), _ZEROS[: integers.nbytes]
        for stream, combine in self._streams:
            stream.update_into(zeros, self._buffer)
            combine(integers, mask)

    def _start_streams(self) -> None:
        """Keys are new in each run, and nonces and counters only move forward, so no mask can be used twice.

        GCM encrypts zeros to an AES-CTR stream, and OpenSSL runs it over twice as fast as plain CTR. No tag is made.
        """
        mode = modes.GCM(next(self._nonces).to_bytes(12))
        self._streams = [(Cipher(key, mode).encryptor(), combine) for key, combine in self._partners]
        self._drawn = 0
