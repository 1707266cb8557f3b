"""How a service process is run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ServiceOptions:
    health_port: int | None = None
    metrics_port: int | None = None
    listen_address: str = "127.0.0.1"
    log_level: str = "info"
    log_format: str = "text"
