"""Inter-pod affinity and anti-affinity, both a pod's own and that of the pods already placed."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from moorage.engine.books.census import Description
from moorage.engine.books.ledger import Books
from moorage.engine.books.nodes import Mask, Numbers, Slots
from moorage.engine.books.shapes import Kin, Mark, Shape, Tally, aim_mark, anchors_of
from moorage.engine.rules.check import Check, Preference, Rule, Test
from moorage.model.constraints import AffinityTerm, PodAffinity

_Counted = tuple[Tally, Numbers]
"""A tally, and each node's domain in it."""

_FORBIDS = None
_NO_AFFINITY = PodAffinity()


def own_checks(books: Books, shape: Shape) -> list[Check]:
    own = shape.spec.affinity or _NO_AFFINITY
    found = [_attraction(books, shape.kin, own.required)] if own.required else []
    reason = "node(s) didn't match pod anti-affinity rules"
    for term in own.forbidden:
        found.append(Check(Rule.POD_AFFINITY, reason, _vacant(selected(books, (term,), term)), resolvable=True))
    return found


def checks(books: Books, shape: Shape) -> list[Check]:
    found = own_checks(books, shape)
    reason = "node(s) didn't satisfy existing pods anti-affinity rules"
    # One tally for each topology key, however many terms the other pods bring.
    by_key: dict[str, list[AffinityTerm]] = {}
    for weight, term in _aimed_at(books, shape.kin):
        if weight is _FORBIDS and books.nodes.label(term.topology_key).id_of:
            by_key.setdefault(term.topology_key, []).append(term)
    for terms in by_key.values():
        found.append(Check(Rule.POD_AFFINITY, reason, _vacant(_carriers(books, _FORBIDS, terms)), resolvable=True))
    return found


def preferences(books: Books, shape: Shape) -> list[Preference]:
    own = shape.spec.affinity or _NO_AFFINITY
    pulls = [(weight, term.topology_key, *selected(books, (term,), term)) for weight, term in own.preferred]
    # A term that the pod itself requires already confines it to the domains that the term would favour.
    aimed = [(weight, term) for weight, term in _aimed_at(books, shape.kin) if weight and term not in own.required]
    pulls += [(weight, term.topology_key, *_carriers(books, weight, [term])) for weight, term in aimed]
    if not pulls:
        return []

    def attraction(slots: Numbers) -> tuple[Numbers, int]:
        raw = np.zeros(len(slots), np.int64)
        for weight, _, tally, domains in pulls:
            if tally.total:
                raw += (weight * tally.counts)[domains[slots]]
        raw -= raw.min()
        return raw, int(raw.max())

    def points(slots: Numbers) -> NDArray[np.float64]:
        raw, span = attraction(slots)
        return raw / (span or 1)

    def drift(slots: Numbers) -> list[tuple[float, str]]:
        like = [(weight, key) for weight, key, tally, _ in pulls if tally in shape.kin.tallies]
        span = max(attraction(slots)[1], sum(abs(weight) for weight, _ in like))
        return [(weight / span, key) for weight, key in like]

    return [Preference(2, points, drift)]


def topics(shape: Shape) -> list[Mark]:
    own = shape.spec.affinity or _NO_AFFINITY
    anchors = [anchor for term in own.required + own.forbidden for anchor in anchors_of(term.pods)]
    return anchors + [aim_mark(mark) for mark in shape.kin.label_marks()]


def _attraction(books: Books, kin: Kin, terms: tuple[AffinityTerm, ...]) -> Check:
    counted = [selected(books, terms, term) for term in terms]
    may_be_first = all(books.census.selects(term.pods, kin) for term in terms)

    def passes(slots: Slots) -> Mask:
        first = may_be_first and not any(tally.total for tally, _ in counted)
        verdict: Mask = books.nodes.present[slots]
        for tally, domains in counted:
            verdict = verdict & ((domains[slots] if first else tally.counts[domains[slots]]) > 0)
        return verdict

    return Check(Rule.POD_AFFINITY, "node(s) didn't match pod affinity rules", passes)


def _vacant(counted: _Counted) -> Test:
    counts, domains = counted[0].counts, counted[1]
    return lambda slots: counts[domains[slots]] == 0


def selected(books: Books, terms: tuple[AffinityTerm, ...], by: AffinityTerm) -> _Counted:
    """The pods that all of the terms select, by the topology of one of them."""
    selects = books.census.selects
    anchors = anchors_of(by.pods)
    return _count(books, terms, anchors, lambda kin: all(selects(term.pods, kin) for term in terms), by)


def _carriers(books: Books, weight: int | None, terms: list[AffinityTerm]) -> _Counted:
    """The pods that carry any of the terms, which share a topology key."""
    anchors = list(dict.fromkeys(aim_mark(anchor) for term in terms for anchor in anchors_of(term.pods)[:1]))
    wanted = frozenset((weight, term) for term in terms)
    return _count(books, wanted, anchors, lambda kin: not wanted.isdisjoint(_weighted_terms(kin)), terms[0])


def _count(books: Books, key: object, anchors: list[Mark], describes: Description, by: AffinityTerm) -> _Counted:
    column = books.nodes.label(by.topology_key)
    return books.census.tally((key, by.topology_key), anchors, describes, column.ids, column.width), column.ids


def _aimed_at(books: Books, kin: Kin) -> dict[tuple[int | None, AffinityTerm], None]:
    """The terms of other pods that select this one."""
    census = books.census
    carriers = census.marked(map(aim_mark, kin.label_marks()))
    return {pair: None for other in carriers for pair in _weighted_terms(other) if census.selects(pair[1].pods, kin)}


def _weighted_terms(kin: Kin) -> Iterator[tuple[int | None, AffinityTerm]]:
    affinity = kin.affinity or _NO_AFFINITY
    yield from ((_FORBIDS, term) for term in affinity.forbidden)
    yield from ((1, term) for term in affinity.required)
    yield from affinity.preferred
