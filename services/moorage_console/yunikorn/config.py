"""The queue configuration: the one in force, its placement rules, and a check of another."""

import asyncio
import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeVar

import yaml
from aiohttp import hdrs, web

from moorage.intake.checks.problems import errors_in, summarise
from moorage.intake.documents import parse_documents
from moorage.intake.queues.config import read_queue_file
from moorage.model.queue_names import RECOVERY_QUEUE
from moorage.model.queues import DEFAULT_QUEUE_CONFIG, PlacementRule, QueueConfig, RuleKind
from moorage_console.replies import JSON, Object, reply
from moorage_console.scene import Scene, scene_of
from moorage_console.yunikorn.fields import PARTITION, filled

Answer = TypeVar("Answer")

_DEFAULT_PARTITION = {
    "name": PARTITION,
    "placementrules": [{"name": "tag", "value": "namespace", "create": True}],
    "queues": [{"name": "root", "submitacl": "*"}],
}
_COMPOUND_NAMES = (
    "AdminACL ChildTemplate MaxApplications MaxResources NodeSortPolicy PlacementRules QuotaPreemptionEnabled "
    "ResourceWeights SubmitACL DeadlockDetectionEnabled DeadlockTimeoutSeconds"
)
_GO_NAMES = {name.lower(): name for name in _COMPOUND_NAMES.split()}
_USERS_OWN_KEYS = ("properties", "max", "guaranteed", "maxresources", "resourceweights", "extra")
_VALUE_PARAMETERS = {RuleKind.FIXED: "queue", RuleKind.TAG: "tagName"}

# A large file takes seconds to read, which the fold must not wait for.
_reader = ThreadPoolExecutor(1, "config")
_places_in_line = asyncio.Semaphore(8)


async def get_config(request: web.Request) -> web.Response:
    text = config_of(scene_of(request)).text
    if request.headers.get(hdrs.ACCEPT) == JSON:
        return reply(await as_json(text))
    return web.Response(text=await _aside(_as_yaml, text), content_type="application/x-yaml")


async def get_rules(request: web.Request) -> web.Response:
    return reply(rules(scene_of(request)))


async def validate(request: web.Request) -> web.Response:
    try:
        text = (await request.read()).decode()
    except UnicodeDecodeError:
        return reply({"allowed": False, "reason": "the body is not UTF-8 text"})
    errors = errors_in((await _aside(read_queue_file, text)).problems)
    if errors:
        return reply({"allowed": False, "reason": summarise(errors)})
    checksum = _checksum(text)
    in_force = _checksum(config_of(scene_of(request)).text)
    return reply({"allowed": True, "checksum": checksum, "checksumMatch": checksum == in_force})


def config_of(scene: Scene) -> QueueConfig:
    return scene.state.config or DEFAULT_QUEUE_CONFIG


async def as_json(text: str) -> Any:
    return await _aside(lambda text: _with_go_names(_document(text)), text)


def rules(scene: Scene) -> list[Object]:
    return [*map(_rule, config_of(scene).rules), {"name": "recovery", "parameters": {"queue": RECOVERY_QUEUE}}]


async def _aside(read: Callable[[str], Answer], text: str) -> Answer:
    if _places_in_line.locked():
        raise web.HTTPTooManyRequests(text="too many configurations are being read", headers={"Retry-After": "1"})
    async with _places_in_line:
        return await asyncio.get_running_loop().run_in_executor(_reader, read, text)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest().upper()


@lru_cache(maxsize=1)
def _document(text: str) -> Object:
    documents = parse_documents(text, "queues.yaml")
    written = _typed(documents[0].data) if documents else {"partitions": [_DEFAULT_PARTITION]}
    deadlocks = {"deadlockdetectionenabled": False, "deadlocktimeoutseconds": 0}
    return {**written, "checksum": _checksum(text), "extra": {}, **deadlocks}


@lru_cache(maxsize=1)
def _as_yaml(text: str) -> str:
    return yaml.safe_dump(_document(text), sort_keys=False)


def _typed(value: Any, key: str = "") -> Any:
    """The reader leaves numbers as text, which is what YuniKorn has for all but these."""
    if isinstance(value, dict):
        return {name: _typed(each, key if key == "resourceweights" else name) for name, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    is_number = key in ("maxapplications", "resourceweights") and isinstance(value, str)
    return yaml.safe_load(value) if is_number and value.replace(".", "", 1).isdigit() else value


def _with_go_names(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            _GO_NAMES.get(name, name.capitalize()): each if name in _USERS_OWN_KEYS else _with_go_names(each)
            for name, each in value.items()
        }
    return [_with_go_names(each) for each in value] if isinstance(value, list) else value


def _rule(rule: PlacementRule) -> Object:
    parameters = {"create": str(rule.create).lower()}
    if rule.kind in _VALUE_PARAMETERS:
        parameters[_VALUE_PARAMETERS[rule.kind]] = rule.value
    described = {"name": rule.kind, "parameters": parameters} | filled(parentRule=rule.parent and _rule(rule.parent))
    if only := rule.filter:
        described["filter"] = {"type": "deny" if only.deny else "allow"} | filled(
            userList=only.users, groupList=only.groups, userExp=only.user_pattern, groupExp=only.group_pattern
        )
    return described
