"""Masks that hide each party's term and cancel in the total.

Two parties that share a key draw the same stream from it. The one whose name sorts first adds it and the other
subtracts it. Who shares keys with whom is the only difference between the two schemes.
"""

from collections.abc import Mapping

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedomics.boundary import ring
from fedomics.boundary.wire import FRAME_BYTES
from fedomics.errors import ProtocolError

_ZEROS = memoryview(bytes(FRAME_BYTES))


class Masks:
    def __init__(self, name: str, secret: X25519PrivateKey, partners: Mapping[str, str], run_id: bytes) -> None:
        self._streams = []
        for partner, public_key in partners.items():
            try:
                agreed = secret.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(public_key)))
            except ValueError:
                raise ProtocolError(f"the masking key of {partner} is not valid") from None
            key = HKDF(SHA256(), length=32, salt=run_id, info=b"fedomics mask 1").derive(agreed)
            # The key is new in each run and its counter only moves forward, so no mask can be used twice.
            stream = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
            self._streams.append((stream, ring.add if name < partner else ring.subtract))
        self._buffer = bytearray(FRAME_BYTES + 16)

    def apply(self, integers: np.ndarray) -> None:
        """Mask one frame's integers in place. Partners must mask frames of the same sizes in the same order."""
        mask = np.frombuffer(self._buffer, ring.WORD, integers.size).reshape(integers.shape)
        for stream, combine in self._streams:
            stream.update_into(_ZEROS[: integers.nbytes], self._buffer)
            combine(integers, mask)
