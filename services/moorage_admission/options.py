"""What the admission service is told at start. The rest of its settings are in YuniKorn's ConfigMaps."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class GivenCertificate:
    certificate: Path
    key: Path
    authority: Path | None = None
    """None leaves the registration's `caBundle` to someone else, such as cert-manager."""


@dataclass(frozen=True)
class AdmissionOptions:
    namespace: str
    served_schedulers: tuple[str, ...]
    assigned_scheduler: str
    reject_conflicts: bool = True
    address: str | None = None
    port: int = 9089
    url: str = ""
    """Where the API server finds the webhooks, if not at the Service."""
    service_name: str = "moorage-admission"
    service_port: int = 443
    given_certificate: GivenCertificate | None = None

    @property
    def host(self) -> str:
        """The name that the API server expects in the certificate."""
        return urlsplit(self.url).hostname or f"{self.service_name}.{self.namespace}.svc"

    @property
    def listen_address(self) -> str | None:
        """None is every address."""
        return self.address or (self.host if self.host in _LOOPBACK else None)
