"""A pod's application, queue and user. The scheduler and the webhook both ask here, so they cannot disagree."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from moorage.intake.syntax import parse_json
from moorage.intake.wire import convert
from moorage.model.pods import Submission

APP_ID = "yunikorn.apache.org/app-id"
QUEUE = "yunikorn.apache.org/queue"
USER_INFO = "yunikorn.apache.org/user.info"
LEGACY_APP_ID = "applicationId"
LEGACY_QUEUE = "queue"
LEGACY_USER = "yunikorn.apache.org/username"
SPARK_APP_ID = "spark-app-selector"

_APP_ID_SOURCES = (f"label {APP_ID}", f"annotation {APP_ID}", f"label {LEGACY_APP_ID}", f"label {SPARK_APP_ID}")
_QUEUE_SOURCES = (f"label {QUEUE}", f"annotation {QUEUE}", f"label {LEGACY_QUEUE}")
_SHOWN_LENGTH = 100

_Values = tuple[str | None, ...]


class _UserInfo(msgspec.Struct):
    user: str = ""
    groups: tuple[str, ...] = ()


def submission_of(labels: Mapping[str, str], annotations: Mapping[str, str]) -> Submission:
    label, annotation = labels.get, annotations.get
    return _submission(
        (label(APP_ID), annotation(APP_ID), label(LEGACY_APP_ID), label(SPARK_APP_ID)),
        (label(QUEUE), annotation(QUEUE), label(LEGACY_QUEUE)),
        annotation(USER_INFO),
        label(LEGACY_USER),
    )


def read_user_info(text: str) -> tuple[str, tuple[str, ...]]:
    """The user and groups that the annotation names. Raises IntakeError, which is a ValueError."""
    info = convert(parse_json(text), _UserInfo, any_case=True)
    return info.user, info.groups


@lru_cache(maxsize=1024)
def _submission(app_ids: _Values, queues: _Values, user_info: str | None, legacy_user: str | None) -> Submission:
    conflicts = [
        f"the {subject} is given as " + " and ".join(_mentions(sources, values))
        for subject, sources, values in (("app id", _APP_ID_SOURCES, app_ids), ("queue", _QUEUE_SOURCES, queues))
        if _disagree(values)
    ]
    user, groups = _identity(user_info, legacy_user)
    return Submission(
        app_id=next(filter(None, app_ids), ""),
        queue=next(filter(None, queues), ""),
        user=user,
        groups=groups,
        conflict="; ".join(conflicts),
        # Spark sets its own label, whatever its user asks for.
        conflict_rejects=_disagree(app_ids[:-1]) or _disagree(queues),
    )


def _disagree(values: _Values) -> bool:
    return len(set(filter(None, values))) > 1


def _mentions(sources: tuple[str, ...], values: _Values) -> list[str]:
    return [
        f"{msgspec.json.encode(value[:_SHOWN_LENGTH]).decode()} by {source}"
        for source, value in zip(sources, values, strict=True)
        if value
    ]


def _identity(user_info: str | None, legacy_user: str | None) -> tuple[str, tuple[str, ...]]:
    try:
        user, groups = read_user_info(user_info) if user_info else (legacy_user, ())
    except ValueError:
        user = None
    return (user, groups) if user else (Submission().user, ())
