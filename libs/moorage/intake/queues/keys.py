"""The keys of YuniKorn's ConfigMaps, once the two are merged."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from moorage.intake.checks.fields import suggestion
from moorage.intake.checks.problems import Level, Problem, printable, quoted
from moorage.intake.queues.config import read_queue_file
from moorage.intake.queues.patterns import Patterns
from moorage.intake.times import duration_ms
from moorage.model.queues import DEFAULT_QUEUE_CONFIG, QueueConfig

T = TypeVar("T")

QUEUES_KEY = "queues.yaml"
_GANGS_DISABLED = "service.disableGangScheduling"
_VOLUME_TIMEOUT = "service.volumeBindTimeout"
_UNIQUE_APP_IDS = "admissionController.filtering.generateUniqueAppId"
_FLAGS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)
# The second is the name that all controllers share where they have no service accounts of their own.
_SYSTEM_USERS = "^system:serviceaccount:kube-system:,^system:kube-controller-manager$"
_LOG_LEVEL = re.compile(r"log\.(.+\.)?level")


class Unreadable(NamedTuple):
    """Stands for the value of a key that could not be unpacked."""

    why: str


Keys = Mapping[str, str | Unreadable]


class AdmissionSettings(NamedTuple):
    process_namespaces: Patterns
    bypass_namespaces: Patterns
    label_namespaces: Patterns
    no_label_namespaces: Patterns
    unique_app_ids: bool
    bypass_auth: bool
    trust_controllers: bool
    system_users: Patterns
    external_users: Patterns
    external_groups: Patterns


class KeyProblem(NamedTuple):
    key: str
    problem: Problem
    """Its line counts from the start of the key's value."""

    def __str__(self) -> str:
        return f"{printable(self.key)}: {self.problem}"


class Reading(NamedTuple):
    config: QueueConfig | None
    """None if any problem is an error."""
    problems: list[KeyProblem]

    @property
    def errors(self) -> list[KeyProblem]:
        return [each for each in self.problems if each.problem.level is Level.ERROR]


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"{quoted(text)} is not true or false")
    return _FLAGS[text.lower()]


def _integer(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,19}", text):
        raise ValueError(f"{quoted(text)} is not a whole number")
    return int(text)


_WITHOUT_EFFECT: dict[str, tuple[Callable[[str], object], str]] = {
    "service.clusterId": (str, "there is no cluster id"),
    "service.schedulingInterval": (duration_ms, "pods are scheduled as they arrive"),
    "service.eventChannelCapacity": (_integer, "events pass through the log"),
    "service.dispatchTimeout": (duration_ms, "events pass through the log"),
    "service.enableConfigHotRefresh": (_flag, "the configuration is always reloaded"),
    "service.placeholderImage": (str, "set the binder's --placeholder-image"),
    "service.placeholderRunAsUser": (_integer, "placeholders run as the image's own user"),
    "service.placeholderRunAsGroup": (_integer, "placeholders run as the image's own user"),
    "service.placeholderFsGroup": (_integer, "placeholders mount no volumes"),
    "service.nodeInstanceTypeNodeLabelKey": (str, "usage is not summed by instance type"),
    "kubernetes.qps": (_integer, "the binder follows the API server's own flow control"),
    "kubernetes.burst": (_integer, "the binder follows the API server's own flow control"),
    "log.level": (str, "set each service's --log-level"),
    "health.checkInterval": (str, "health is checked at each probe"),
    "event.trackingEnabled": (str, "the log holds the history"),
    "event.ringBufferCapacity": (str, "the log holds the history"),
    "event.requestCapacity": (str, "the log holds the history"),
    "event.maxStreams": (str, "the log holds the history"),
    "event.maxStreamsPerHost": (str, "the log holds the history"),
    "event.RESTResponseSize": (str, "the log holds the history"),
    "admissionController.webHook.amServiceName": (str, "set the admission service's --webhook-service"),
    "admissionController.webHook.schedulerServiceAddress": (str, "the admission service checks queues by itself"),
}


class _Reader:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self.known: set[str] = set()
        self.problems: list[KeyProblem] = []

    def value(self, key: str, parse: Callable[[str], T], default: T) -> T:
        """As in YuniKorn, a bad value voids the whole update, unless it is the admission controller's."""
        self.known.add(key)
        text = self._keys.get(key)
        try:
            if isinstance(text, Unreadable):
                raise ValueError(text.why)
            return default if text is None else parse(text)
        except ValueError as error:
            if key.startswith("admissionController."):
                self.report(key, Level.WARNING, f"{error}, so the default applies")
            else:
                self.report(key, Level.ERROR, str(error))
            return default

    def report(self, key: str, level: Level, message: str) -> None:
        self.problems.append(KeyProblem(key, Problem(level, message)))

    def admission(self) -> AdmissionSettings:
        def patterns(name: str, default: str = "") -> Patterns:
            return self.value(f"admissionController.{name}", Patterns, Patterns(default))

        return AdmissionSettings(
            process_namespaces=patterns("filtering.processNamespaces"),
            bypass_namespaces=patterns("filtering.bypassNamespaces", "^kube-system$"),
            label_namespaces=patterns("filtering.labelNamespaces"),
            no_label_namespaces=patterns("filtering.noLabelNamespaces"),
            unique_app_ids=self.value(_UNIQUE_APP_IDS, _flag, False),
            bypass_auth=self.value("admissionController.accessControl.bypassAuth", _flag, False),
            trust_controllers=self.value("admissionController.accessControl.trustControllers", _flag, True),
            system_users=patterns("accessControl.systemUsers", _SYSTEM_USERS),
            external_users=patterns("accessControl.externalUsers"),
            external_groups=patterns("accessControl.externalGroups"),
        )

    def report_unused(self) -> None:
        for key in self._keys:
            if key in self.known:
                continue
            if known := _WITHOUT_EFFECT.get("log.level" if _LOG_LEVEL.fullmatch(key) else key):
                self.value(key, known[0], None)
                self.report(key, Level.WARNING, f"has no effect: {known[1]}")
            else:
                hint = suggestion(key, sorted(self.known | _WITHOUT_EFFECT.keys()))
                self.report(key, Level.WARNING, f"unknown key, ignored as in YuniKorn; {hint}".rstrip("; "))


def admission_settings_of(keys: Keys) -> AdmissionSettings:
    return _Reader(keys).admission()


def read_keys(keys: Keys) -> Reading:
    reader = _Reader(keys)
    queues_key = (reader.value("service.policyGroup", str, "") or "queues") + ".yaml"
    config, problems = read_queue_file(reader.value(queues_key, str, ""))
    reader.problems += [KeyProblem(queues_key, problem) for problem in problems]
    timeout_ms = reader.value(_VOLUME_TIMEOUT, duration_ms, 0)
    config = replace(
        config or DEFAULT_QUEUE_CONFIG,
        unique_app_ids=reader.admission().unique_app_ids,
        gangs_disabled=reader.value(_GANGS_DISABLED, _flag, False),
        volume_bind_timeout_ms=timeout_ms if timeout_ms > 0 else DEFAULT_QUEUE_CONFIG.volume_bind_timeout_ms,
    )
    reader.report_unused()
    reading = Reading(config, reader.problems)
    return reading._replace(config=None) if reading.errors else reading


def keys_for(config: QueueConfig) -> dict[str, str]:
    """The inverse of `read_keys`."""
    return {
        QUEUES_KEY: config.text,
        _UNIQUE_APP_IDS: str(config.unique_app_ids).lower(),
        _GANGS_DISABLED: str(config.gangs_disabled).lower(),
        _VOLUME_TIMEOUT: f"{config.volume_bind_timeout_ms}ms",
    }
