"""The values that both dialects share. A bad one is recorded on its field and reads as absent."""

import re
from collections.abc import Collection

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import quoted
from moorage.intake.errors import FieldError, format_path
from moorage.intake.times import duration_ms
from moorage.model.policies import SYSTEM_PRIORITY, Names, Percentages
from moorage.model.selectors import Operator, Requirement, Selector

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}")
_VALUE = re.compile(f"(?:{_NAME})?")
_CLAUSE = re.compile(r"(!?)([^\s!=<>(),]+)(?: ?(==|!=|=|<|>) ?([^\s(),]*)| (in|notin) ?\(([^()]*)\))?")
_OPERATORS = {"=": Operator.IN, "==": Operator.IN, "in": Operator.IN, "!=": Operator.NOT_IN, "notin": Operator.NOT_IN}
_OPERATORS |= {"<": Operator.LT, ">": Operator.GT}
_LABEL_OPERATORS = (Operator.IN, Operator.NOT_IN, Operator.EXISTS, Operator.DOES_NOT_EXIST)
_MAX_SELECTOR_CHARS = 10_000
MAX_POLICY_BYTES = 2**20


def texts(field: Field) -> tuple[str, ...]:
    return tuple(item.text() for item in field.items())


def choice(field: Field, allowed: Collection[str]) -> str:
    text = field.text()
    if isinstance(field.value, str) and text not in allowed:
        field.error(f"{quoted(text)} is unknown; {field.suggestion(text, allowed) or 'expected ' + ', '.join(allowed)}")
    return text if text in allowed else ""


def choices(field: Field, allowed: Collection[str]) -> tuple[str, ...]:
    return tuple(filter(None, (choice(item, allowed) for item in field.items())))


def optional_count(field: Field) -> int | None:
    return field.count() if field.given else None


def at_least_one(field: Field) -> int | None:
    known = len(field.problems)
    count = optional_count(field)
    if count == 0 and len(field.problems) == known:
        field.error("must be at least 1")
    return count


def int32(field: Field) -> int:
    text = field.text().strip()
    if re.fullmatch(r"[+-]?[0-9]{1,10}", text) and -(2**31) <= int(text) < 2**31:
        return int(text)
    if isinstance(field.value, str):
        field.error(f"expected a whole number of 32 bits, found {quoted(text)}")
    return 0


def duration(field: Field) -> int:
    try:
        return max(duration_ms(field.text()), 0) if isinstance(field.value, str) else len(field.text())
    except FieldError as error:
        field.error(error.cause)
        return 0


def names(field: Field) -> Names:
    fields = field.fields("include", "exclude")
    listed = Names(texts(fields["include"]), texts(fields["exclude"]))
    if listed.include and listed.exclude:
        field.error("only one of include and exclude can be set")
    return listed


def percentages(field: Field) -> Percentages:
    found = []
    for name, entry in sorted(field.entries().items()):
        text = entry.text().strip()
        is_percentage = re.fullmatch(r"[0-9]{1,3}(\.[0-9]{0,20})?|\.[0-9]{1,20}", text) and float(text) <= 100
        if not is_percentage and not isinstance(entry.value, dict | list):
            entry.error(f"expected a percentage from 0 to 100, found {quoted(text)}")
        found.append((name, float(text) if is_percentage else 0.0))
    return tuple(found)


def check_bounds(lows: Percentages, highs: Percentages, targets: Field, deviation: bool) -> None:
    if unpaired := sorted(dict(lows).keys() ^ dict(highs).keys()):
        targets.error(f"must name the same resources as thresholds; {quoted(unpaired[0])} is in only one of them")
    for name, low in () if deviation else lows:
        if low > dict(highs).get(name, low):
            targets.error(f"the target of {quoted(name)} is below its threshold of {low:g}")


def priority_threshold(name: Field, value: Field) -> tuple[int | None, str, str]:
    """The value, or the class's name and where it stands."""
    if name.text() and value.given:
        name.error("only one of the name and the value can be set")
    priority = int32(value) if value.given else None
    if priority is not None and priority > SYSTEM_PRIORITY:
        value.error(f"must not be above {SYSTEM_PRIORITY}, the value of system-cluster-critical")
    class_name = name.value if isinstance(name.value, str) else ""
    if class_name == "system-cluster-critical":
        return SYSTEM_PRIORITY, "", ""
    return priority, class_name[:253], format_path(name.path) if class_name else ""


def label_selector(field: Field) -> Selector:
    fields = field.fields("matchLabels", "matchExpressions")
    found = [
        _requirement(entry, key, Operator.IN, (entry.text(),)) for key, entry in fields["matchLabels"].entries().items()
    ]
    for item in fields["matchExpressions"].items():
        parts = item.fields("key", "operator", "values")
        operator, values = choice(parts["operator"], _LABEL_OPERATORS), texts(parts["values"])
        if not parts["operator"].given:
            item.error("needs an operator")
        if operator:
            if bool(values) != (operator in (Operator.IN, Operator.NOT_IN)):
                parts["values"].error(f"{operator} {'takes no' if values else 'needs'} values")
            found.append(_requirement(item, parts["key"].text(), Operator(operator), values))
    return tuple(found)


def selector_text(field: Field) -> Selector:
    """As `kubectl -l` takes it."""
    text = " ".join(field.text().split())
    if len(text) > _MAX_SELECTOR_CHARS:
        field.error(f"is longer than {_MAX_SELECTOR_CHARS} characters")
        return ()
    found = []
    for clause in re.split(r",(?![^()]*\))", text) if text else ():
        match = _CLAUSE.fullmatch(clause.strip().replace("! ", "!"))
        if match is None or (match[1] and (match[3] or match[5])):
            field.error(f"{quoted(clause)} is not a selector such as key=value, key in (a,b) or !key")
        elif sign := match[3] or match[5]:
            values = (match[4],) if match[3] else tuple(value.strip() for value in match[6].split(","))
            if sign in "<>" and not values[0].isdigit():
                field.error(f"{quoted(clause)} must compare with a whole number")
            found.append(_requirement(field, match[2], _OPERATORS[sign], values))
        else:
            found.append(_requirement(field, match[2], Operator.DOES_NOT_EXIST if match[1] else Operator.EXISTS, ()))
    return tuple(found)


def _requirement(field: Field, key: str, operator: Operator, values: tuple[str, ...]) -> Requirement:
    if not _KEY.fullmatch(key):
        field.error(f"{quoted(key)} is not a label key")
    for value in values:
        if not _VALUE.fullmatch(value):
            field.error(f"{quoted(value)} is not a label value")
    return Requirement(key, operator, values)
