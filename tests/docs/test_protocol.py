import struct
import tomllib

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from manual import Markdown

from fedomics.boundary import ring, wire
from fedomics.boundary.identity import Identity
from fedomics.boundary.masking import Masks
from fedomics.boundary.releases import Encoding
from fedomics.boundary.roster import Member, Terms, safety_code


@pytest.mark.parametrize(("bits", "layout"), [(32, "<2I"), (64, "<2Q")])
def test_the_protocol_s_test_vectors(bits, layout):
    """Worked from the page's description with the primitives alone, and by the product."""
    given = tomllib.loads(Markdown.of("docs/protocol.md").sections()["test-vectors"].blocks()[0].text)
    secret_a, secret_b = (X25519PrivateKey.from_private_bytes(bytes.fromhex(given[f"secret_{n}"])) for n in "ab")
    run_id, values, step = bytes.fromhex(given["run_id"]), np.array(given["values"]), given["step"]
    key = HKDF(SHA256(), 32, run_id, b"fedomics mask 1").derive(secret_a.exchange(secret_b.public_key()))
    stream = Cipher(algorithms.AES(key), modes.CTR((2).to_bytes(16))).encryptor().update(bytes(8 * len(values)))
    masks = struct.unpack_from(layout, stream)
    assert (key.hex(), stream.hex()) == (given["mask_key"], given["mask"])

    for name, secret, partner, other, sign in [("a", secret_a, "b", secret_b, 1), ("b", secret_b, "a", secret_a, -1)]:
        by_hand = [(round(value / step) + sign * mask) % 2**bits for value, mask in zip(values, masks, strict=True)]
        integers = ring.encode(values, Encoding(step, bits, 100))
        Masks(name, secret, {partner: other.public_key().public_bytes_raw().hex()}, run_id).apply(integers)
        assert integers.tobytes().hex() == struct.pack(layout, *by_hand).hex() == given[f"sent_by_{name}"][str(bits)]

    assert wire.header(wire.Kind.MASKED, 3, 0, "scores").hex() == given["header"]
    identity, terms = Identity(bytes.fromhex(given["secret_a"])), Terms("study", False, False)
    member = Member("a", identity.public, 5, secret_a.public_key().public_bytes_raw().hex())
    assert member.statement(terms).decode() == given["statement"]
    assert identity.sign(member.statement(terms)) == given["signature"]
    assert safety_code(terms, [member]) == given["safety_code"]
