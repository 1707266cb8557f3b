"""Who may put which user on a pod.

`identity_denial` is the rule. The CEL conditions only tell the API server which requests need it, so that all other
requests go on while this service is down.
"""

import json
from typing import NamedTuple

import msgspec

from moorage.intake.checks.problems import quoted
from moorage.intake.queues.keys import AdmissionSettings
from moorage.intake.submission import LEGACY_USER, USER_INFO, read_user_info
from moorage_admission.carriers import PODS, Carrier, Manifest
from moorage_admission.reviews import Requester


class Claim(NamedTuple):
    user_info: str = ""
    legacy_user: str = ""

    @classmethod
    def of(cls, manifest: Manifest) -> "Claim":
        metadata = manifest.pod.metadata
        return cls(metadata.annotations.get(USER_INFO, ""), metadata.labels.get(LEGACY_USER, ""))


def user_info_of(requester: Requester) -> str:
    return msgspec.json.encode({"user": requester.username, "groups": requester.groups}).decode()


def is_trusted(requester: Requester, settings: AdmissionSettings) -> bool:
    return (
        (settings.trust_controllers and requester.username in settings.system_users)
        or requester.username in settings.external_users
        or any(group in settings.external_groups for group in requester.groups)
    )


def identity_denial(
    claim: Claim, before: Claim | None, carrier: Carrier, requester: Requester, settings: AdmissionSettings
) -> str:
    """Empty if the requester may make this claim. `before` is None for a new object."""
    if before is not None and carrier is PODS:
        return "" if claim == before else f"a pod's user cannot be changed ({USER_INFO} and the label {LEGACY_USER})"
    if settings.bypass_auth:
        return ""
    before = before or Claim()
    who, trusted = f"user {quoted(requester.username)}", is_trusted(requester, settings)
    remedy = "unless listed in admissionController.accessControl.externalUsers or externalGroups"
    if claim.user_info and claim.user_info != before.user_info:
        try:
            user, groups = read_user_info(claim.user_info)
        except ValueError as error:
            return f'{USER_INFO} must be JSON such as {{"user": "sue", "groups": ["dev"]}}: {error}'
        # Leaving a group out would be a way around its limits.
        if not trusted and (user, set(groups)) != (requester.username, set(requester.groups)):
            return f"{who} may not set {USER_INFO} to another user or other groups, {remedy}; leave it out"
    if trusted:
        return ""
    if before.user_info and not claim.user_info:
        return f"{who} may not remove {USER_INFO}, {remedy}"
    if claim.legacy_user not in ("", before.legacy_user, requester.username):
        return f"{who} may not set the label {LEGACY_USER} to another user, {remedy}; leave it out"
    return ""


def _cel_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _cel_claim(variable: str, carrier: Carrier) -> Claim:
    metadata = ".?".join((variable, *carrier.path, "metadata"))
    return Claim(
        f"{metadata}.?annotations[?{_cel_text(USER_INFO)}].orValue('')",
        f"{metadata}.?labels[?{_cel_text(LEGACY_USER)}].orValue('')",
    )


def cel_changes_identity(carrier: Carrier) -> str:
    """For an update."""
    pairs = zip(_cel_claim("object", carrier), _cel_claim("oldObject", carrier), strict=True)
    return " || ".join(f"{now} != {before}" for now, before in pairs)


def cel_claims_identity(carrier: Carrier) -> str:
    """True unless an update leaves the identity alone, or a new object has none or just what mutation writes."""
    claim = _cel_claim("object", carrier)
    user, groups = "request.userInfo.username", "request.userInfo.?groups.orValue([])"
    own = f"""'{{"user":"' + {user} + '","groups":["' + {groups}.join('","') + '"]}}'"""
    needs_no_escapes = f"""!({user} + {groups}.join('')).matches(r'["\\\\]')"""
    harmless = (
        f"{claim.legacy_user} == '' && ({claim.user_info} == '' || {claim.user_info} == {own} && {needs_no_escapes})"
    )
    return f"request.operation == 'CREATE' ? !({harmless}) : ({cel_changes_identity(carrier)})"


def cel_is_untrusted(settings: AdmissionSettings) -> str:
    users = (settings.system_users.sources if settings.trust_controllers else ()) + settings.external_users.sources
    trusted = [f"request.userInfo.username.matches({_cel_text(pattern)})" for pattern in users] + [
        f"request.userInfo.?groups.orValue([]).exists(group, group.matches({_cel_text(pattern)}))"
        for pattern in settings.external_groups.sources
    ]
    return f"!({' || '.join(trusted) or 'false'})"
