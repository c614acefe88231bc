"""Each scheme against an implementation that shares no code with OpenSSL or aws-lc."""

import base64
import hashlib
import json
import re
import subprocess

import pytest
from Crypto.Hash import MD5, SHA1, SHA256
from Crypto.PublicKey import ECC, RSA
from Crypto.Signature import DSS, eddsa, pkcs1_15
from Crypto.Util.asn1 import DerSequence
from dilithium_py.ml_dsa import ML_DSA_44, ML_DSA_65

from hoplab.model.schemes import CURVES, HASHES
from tests.support.harness import BIN

MESSAGE = b"a packet"
PAPERS_RSA_BITS = (512, 704, 768, 1024, 1536, 2048, 2240, 3072)


def ask(scheme, hash_name="sha256", **request):
    line = json.dumps({key: base64.b64encode(value).decode() for key, value in request.items()})
    command = [BIN / "hoplab-agent", "scheme", scheme, f"--hash={hash_name}"]
    return json.loads(subprocess.check_output(command, input=line, text=True))


def signed_by_agent(scheme, hash_name="sha256"):
    answer = ask(scheme, hash_name, message=MESSAGE)
    return base64.b64decode(answer["public_key"]), base64.b64decode(answer["signature"])


def assert_agent_accepts(scheme, hash_name, public_key, signature):
    for message, valid in ((MESSAGE, True), (b"another", False)):
        answer = ask(scheme, hash_name, message=message, public_key=public_key, signature=signature)
        assert answer == {"valid": valid}


@pytest.mark.parametrize("hash_name", HASHES)
@pytest.mark.parametrize("bits", PAPERS_RSA_BITS)
def test_rsa(bits, hash_name):
    public_key, signature = signed_by_agent(f"rsa-{bits}", hash_name)
    key = RSA.import_key(public_key)
    digest = {"md5": MD5, "sha1": SHA1, "sha256": SHA256}[hash_name].new(MESSAGE)
    pkcs1_15.new(key).verify(digest, signature)
    assert (key.size_in_bits(), len(signature)) == (bits, bits // 8)


def test_rsa_signatures_of_others_are_accepted():
    key = RSA.generate(1024)
    signature = pkcs1_15.new(key).sign(MD5.new(MESSAGE))
    assert_agent_accepts("rsa-1024", "md5", DerSequence([key.n, key.e]).encode(), signature)


def test_ed25519():
    public_key, signature = signed_by_agent("ed25519")
    eddsa.new(eddsa.import_public_key(public_key), "rfc8032").verify(MESSAGE, signature)
    key = ECC.generate(curve="ed25519")
    signature = eddsa.new(key, "rfc8032").sign(MESSAGE)
    assert_agent_accepts("ed25519", "sha256", key.public_key().export_key(format="raw"), signature)


def test_p256_signatures_of_others_are_accepted():
    key = ECC.generate(curve="p256")
    signature = DSS.new(key, "fips-186-3").sign(SHA256.new(MESSAGE))
    point = key.public_key().export_key(format="SEC1", compress=True)
    assert_agent_accepts("ecdsa-prime256v1", "sha256", point, signature)


@pytest.mark.parametrize(("name", "peer"), [("ml-dsa-44", ML_DSA_44), ("ml-dsa-65", ML_DSA_65)])
def test_ml_dsa(name, peer):
    public_key, signature = signed_by_agent(name)
    assert peer.verify(public_key, MESSAGE, signature)
    public_key, private_key = peer.keygen()
    assert_agent_accepts(name, "sha256", public_key, peer.sign(private_key, MESSAGE))


class Curve:
    """Affine arithmetic as in SEC 1. No library in reach has the binary or the shortest curves.

    Only the curves' constants come from OpenSSL.
    """

    def __init__(self, name):
        command = ["openssl", "ecparam", "-name", name, "-param_enc", "explicit", "-text", "-noout"]
        text = subprocess.check_output(command, text=True)

        def constant(label):
            short, long = re.search(rf"^{label}\b.*?:(.*)\n((?: +.*\n)*)", text, re.M).groups()
            return int(short.split()[0]) if short.strip() else int(re.sub(r"\W", "", long), 16)

        self.binary = "Polynomial" in text
        self.modulus = constant("Polynomial" if self.binary else "Prime")
        self.a, self.b, self.order = constant("A"), constant("B"), constant("Order")
        self.degree = self.modulus.bit_length() - self.binary
        width = 8 * -(-self.degree // 8)
        self.generator = divmod(constant("Generator") % 2 ** (2 * width), 2**width)

    def times(self, left, right):
        product = 0
        while right:
            product ^= left * (right & 1)
            left, right = left << 1, right >> 1
            left ^= self.modulus * (left >> self.degree)
        return product

    def over(self, numerator, denominator):
        u, v, g, h = denominator, self.modulus, 1, 0
        while u != 1:
            if u.bit_length() < v.bit_length():
                u, v, g, h = v, u, h, g
            shift = u.bit_length() - v.bit_length()
            u, g = u ^ v << shift, g ^ h << shift
        return self.times(numerator, g)

    def add(self, p, q):
        if not p or not q:
            return p or q
        (x1, y1), (x2, y2) = p, q
        if self.binary:
            slope = x1 ^ self.over(y1, x1) if p == q else self.over(y1 ^ y2, x1 ^ x2)
            x = self.times(slope, slope) ^ slope ^ x1 ^ x2 ^ self.a
            return x, self.times(slope, x1 ^ x) ^ x ^ y1
        rise, run = (3 * x1 * x1 + self.a, 2 * y1) if p == q else (y2 - y1, x2 - x1)
        slope = rise * pow(run, -1, self.modulus)
        x = (slope * slope - x1 - x2) % self.modulus
        return x, (slope * (x1 - x) - y1) % self.modulus

    def multiple(self, count, point):
        total = None
        for bit in f"{count:b}":
            total = self.add(self.add(total, total), point if bit == "1" else None)
        return total

    def decompress(self, encoded):
        odd, x = encoded[0] & 1, int.from_bytes(encoded[1:])
        if not self.binary:
            square = (x**3 + self.a * x + self.b) % self.modulus
            y = int(ECC.Integer(square).sqrt(self.modulus))
            return x, y if y & 1 == odd else self.modulus - y
        z = term = x ^ self.a ^ self.over(self.b, self.times(x, x))
        for _ in range(self.degree // 2):
            square = self.times(term, term)
            z ^= (term := self.times(square, square))
        return x, self.times(x, z & ~1 | odd)

    def verifies(self, public_key, digest, signature):
        r, s = divmod(int.from_bytes(signature), 2 ** (4 * len(signature)))
        e = int.from_bytes(digest) >> max(8 * len(digest) - self.order.bit_length(), 0)
        w = pow(s, -1, self.order)
        by_generator = self.multiple(e * w % self.order, self.generator)
        by_key = self.multiple(r * w % self.order, self.decompress(public_key))
        return self.add(by_generator, by_key)[0] % self.order == r


@pytest.mark.parametrize("name", CURVES)
def test_ecdsa(name):
    curve = Curve(name)
    for hash_name in HASHES:
        public_key, signature = signed_by_agent(f"ecdsa-{name}", hash_name)
        assert curve.verifies(public_key, hashlib.new(hash_name, MESSAGE).digest(), signature)
    assert not curve.verifies(public_key, hashlib.sha256(b"another").digest(), signature)
