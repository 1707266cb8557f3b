"""The app ids of pods that come without one. The webhook and the scheduler must make the same."""

_UNIQUE_SUFFIX = "-uniqueautogen"
_MAX_LABEL_LENGTH = 63


def generated_app_id(namespace: str, unique: bool) -> str:
    """One id for the whole namespace or, if `unique`, the stand-in that `resolved_app_id` makes one per pod."""
    if unique:
        return namespace[:26] + _UNIQUE_SUFFIX
    return f"yunikorn-{namespace}-autogen"[:_MAX_LABEL_LENGTH].rstrip("-")  # A label cannot end in a dash.


def is_shared_app_id(app_id: str) -> bool:
    return app_id.startswith("yunikorn-") and app_id.endswith("-autogen")


def resolved_app_id(app_id: str, pod_uid: str) -> str:
    """A pod has no UID yet when the webhook sees it."""
    return f"{app_id.removesuffix(_UNIQUE_SUFFIX)}-{pod_uid}" if app_id.endswith(_UNIQUE_SUFFIX) else app_id
