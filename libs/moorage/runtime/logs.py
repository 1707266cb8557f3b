"""Structured logs on standard error."""

import logging
import sys
import time

import structlog
from structlog.typing import Processor

from moorage.runtime.options import ServiceOptions


def configure_logs(service: str, options: ServiceOptions) -> None:
    """One line for each record, from this project and from libraries alike. Values are quoted, so text stays text."""
    renderer: Processor = (
        structlog.processors.JSONRenderer()
        if options.log_format == "json"
        else structlog.processors.LogfmtRenderer(key_order=["timestamp", "level", "service", "event"])
    )
    shared: list[Processor] = [
        lambda _logger, _method, event: {**event, "service": service},
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(options.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler(sys.stderr)
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)


class Complaints:
    """Logs a lasting trouble when it starts, and then only now and again."""

    def __init__(self, every_s: float = 30) -> None:
        self._every_s = every_s
        self._due: dict[str, float] = {}

    def warn(self, event: str, **values: object) -> None:
        now = time.monotonic()
        if now >= self._due.get(event, now):
            self._due[event] = now + self._every_s
            structlog.get_logger().warning(event, **values)
