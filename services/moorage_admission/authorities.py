"""Self-made certificate authorities that overlap in time, so that replicas need not renew at the same moment."""

import ipaddress
from datetime import datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFETIME = timedelta(days=364)
_CLOCK_SKEW = timedelta(hours=1)
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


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
    def pem(self) -> bytes:
        return self.certificate_pem + self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    @property
    def expiry(self) -> datetime:
        return self.certificate.not_valid_after_utc


def renewed(authorities: list[KeyPair], now: datetime) -> list[KeyPair]:
    """The authorities to trust, oldest first. A successor joins when the newest has half its life left."""
    living = sorted((each for each in authorities if each.expiry > now), key=lambda each: each.expiry)
    if living and living[-1].expiry - now > LIFETIME / 2:
        return living
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name(f"moorage admission authority {now:%Y-%m-%d}")
    certificate = (
        _builder(name, name, key, now, now + LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(key, hashes.SHA256())
    )
    return [*living, KeyPair(certificate, key)]


def signer_among(authorities: list[KeyPair], now: datetime) -> KeyPair:
    """A successor signs only when it has long been trusted: once the one before it is in its last quarter."""
    return next(each for each in authorities if each.expiry - now > LIFETIME / 4)


def issue(authority: KeyPair, host: str, now: datetime) -> KeyPair:
    """A server's certificate. Each replica has its own, and the key is stored nowhere."""
    try:
        alternative: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        alternative = x509.DNSName(host)
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _builder(_name("moorage admission"), authority.certificate.subject, key, now, authority.expiry)
        .add_extension(x509.SubjectAlternativeName([alternative]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key()), critical=False)
        .sign(authority.key, hashes.SHA256())
    )
    return KeyPair(certificate, key)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, now: datetime, expiry: datetime
) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        issuer,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        (now - _CLOCK_SKEW).replace(tzinfo=None),
        expiry.replace(tzinfo=None),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
