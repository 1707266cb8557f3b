"""`submitacl` and `adminacl`: users, one space, groups."""

import re

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import quoted
from moorage.model.queues import ANYONE, Acl

_YUNIKORN_NAMES = {
    "user": re.compile(r"[_a-zA-Z][a-zA-Z0-9_.@-]*[$]?"),
    "group": re.compile(r"[_a-zA-Z][a-zA-Z0-9_-]*"),
}


def read_access(*fields: Field) -> Acl:
    """Everyone whom any of the ACLs admits."""
    acls = [_read_acl(field) for field in fields]
    users = {user for acl in acls for user in acl.users}
    groups = {group for acl in acls for group in acl.groups}
    return Acl((ANYONE,)) if ANYONE in users | groups else Acl(tuple(sorted(users)), tuple(sorted(groups)))


def _read_acl(field: Field) -> Acl:
    text = field.text()
    if text.count(" ") > 1 or len(text.split()) > 2:
        field.error(f'{quoted(text)} has more than one space; an ACL is "user,user group,group"')
        return Acl()
    if text.strip() == ANYONE:
        return Acl((ANYONE,))
    users, _, groups = text.partition(" ")
    if users.endswith(",") and groups:
        field.warn(f"the space ends the list of users, so {quoted(groups)} is read as groups")
    return Acl(_names(field, users, "user"), _names(field, groups, "group"))


def _names(field: Field, text: str, kind: str) -> tuple[str, ...]:
    if text == ANYONE:
        return (ANYONE,)
    names = []
    for name in filter(None, text.split(",")):
        if name == ANYONE:
            field.warn(f"* among other {kind}s is ignored, as in YuniKorn; alone it admits everyone")
            continue
        if not name.isprintable():
            field.warn(f"{kind} {quoted(name)} is ignored, as in YuniKorn, because it holds a tab or line break")
            continue
        if not _YUNIKORN_NAMES[kind].fullmatch(name):
            field.warn(f"admits {kind} {quoted(name)} here; YuniKorn drops such a name from an ACL")
        names.append(name)
    return tuple(names)
