"""Self-made certificates with their keys."""

import ipaddress
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_CLOCK_SKEW = timedelta(hours=1)
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
_SERVER_OR_CLIENT = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])


class KeyPair(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def from_pem(cls, pem: bytes) -> "KeyPair":
        certificate, key = x509.load_pem_x509_certificate(pem), serialization.load_pem_private_key(pem, None)
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != certificate.public_key():
            raise ValueError("the key is not that of the certificate")
        return cls(certificate, key)

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        """The API server reads a service accounts' EC key in this form only."""
        form = serialization.PrivateFormat.TraditionalOpenSSL
        return self.key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())

    @property
    def pem(self) -> bytes:
        return self.certificate_pem + self.key_pem

    @property
    def expiry(self) -> datetime:
        return self.certificate.not_valid_after_utc


def new_authority(name: str, now: datetime, expiry: datetime) -> KeyPair:
    return _signed(None, _subject(name), now, expiry, [x509.BasicConstraints(True, 0), _SIGNS_CERTIFICATES])


def new_identity(
    name: str, hosts: Iterable[str], now: datetime, expiry: datetime, signer: KeyPair | None, groups: Sequence[str] = ()
) -> KeyPair:
    """For a server at `hosts`, or a client that Kubernetes knows as `name` in `groups`. No signer makes it its own."""
    extensions = [x509.SubjectAlternativeName(map(_alternative_name, hosts)), _SERVER_OR_CLIENT]
    return _signed(signer, _subject(name, groups), now, expiry, extensions)


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _subject(name: str, groups: Sequence[str] = ()) -> x509.Name:
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _signed(
    signer: KeyPair | None, subject: x509.Name, now: datetime, expiry: datetime, extensions: list[x509.ExtensionType]
) -> KeyPair:
    key = ec.generate_private_key(ec.SECP256R1())
    issuer, signing_key = (signer.certificate.subject, signer.key) if signer else (subject, key)
    builder = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(expiry)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), critical=False)
    )
    for extension in extensions:
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage))
    return KeyPair(builder.sign(signing_key, hashes.SHA256()), key)
