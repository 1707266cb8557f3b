"""Label selectors and node selectors. Requirements come out sorted and unique, so that equal selectors are equal."""

import re
from collections.abc import Iterable

from moorage.intake.wire import Wire
from moorage.model.selectors import NODE_NAME_FIELD, NodeSelector, Operator, Requirement, Selector, selector_of

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_SET_OPERATORS = (Operator.IN, Operator.NOT_IN)
_NUMBER_OPERATORS = (Operator.GT, Operator.LT)


class Expression(Wire):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()


class LabelSelector(Wire):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()


class NodeSelectorTerm(Wire):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class NodeSelectorTerms(Wire):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


def label_selector(selector: LabelSelector | None) -> Selector | None:
    if selector is None:
        return None
    return _canonical([*selector_of(selector.match_labels), *map(_requirement, selector.match_expressions)])


def narrowed(
    selector: LabelSelector | None, keys: Iterable[str], operator: Operator, labels: dict[str, str]
) -> LabelSelector | None:
    """The selector with a pod's own values for `matchLabelKeys` or `mismatchLabelKeys` folded in."""
    if selector is None:
        return None
    added = [Expression(key, operator, (labels[key],)) for key in keys if key in labels]
    return LabelSelector(selector.match_labels, (*selector.match_expressions, *added))


def node_selector(selector: NodeSelectorTerms | None) -> NodeSelector | None:
    if selector is None:
        return None
    return tuple(term for term in map(node_term, selector.node_selector_terms) if term)


def node_term(term: NodeSelectorTerm) -> Selector | None:
    """None for a term that is empty or malformed, and so matches no node."""
    if not all(map(_is_well_formed, term.match_expressions)) or not all(map(_is_node_name, term.match_fields)):
        return None
    names = [Requirement(NODE_NAME_FIELD, field.operator, field.values) for field in term.match_fields]
    return _canonical([*map(_requirement, term.match_expressions), *names]) or None


def _requirement(expression: Expression) -> Requirement:
    return Requirement(expression.key, expression.operator, tuple(sorted(set(expression.values))))


def _canonical(requirements: list[Requirement]) -> Selector:
    return tuple(sorted(set(requirements), key=lambda each: (each.key, each.operator, each.values)))


def _is_well_formed(expression: Expression) -> bool:
    values = expression.values
    if expression.operator in _NUMBER_OPERATORS:
        counted = len(values) == 1 and values[0].isdigit()
    else:
        counted = bool(values) == (expression.operator in _SET_OPERATORS)
    return counted and all(map(_LABEL_VALUE.fullmatch, values))


def _is_node_name(field: Expression) -> bool:
    return field.key == "metadata.name" and field.operator in _SET_OPERATORS and len(field.values) == 1
