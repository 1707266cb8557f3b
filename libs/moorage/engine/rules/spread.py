"""Topology spread: hard, soft, and the default spreading of a workload's replicas."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from moorage.engine.books.ledger import Books
from moorage.engine.books.nodes import Mask, NodeTable, Numbers, Slots
from moorage.engine.books.shapes import Kin, Mark, Shape, Tally, anchors_of, workload_mark
from moorage.engine.rules import node_affinity, taints
from moorage.engine.rules.check import Check, Preference, Rule, masked
from moorage.model.constraints import NodeConstraints, PodSelector, Spread
from moorage.model.nodes import HOSTNAME_LABEL, ZONE_LABEL
from moorage.model.queues import NodeOrder
from moorage.model.selectors import matches

_REASON = "node(s) didn't match pod topology spread constraints"
_DEFAULTS = (Spread(HOSTNAME_LABEL, None, max_skew=3, hard=False), Spread(ZONE_LABEL, None, max_skew=5, hard=False))


@dataclass(slots=True, eq=False)
class Domains:
    """The domains that a constraint spreads over."""

    of_node: Numbers
    of_eligible_node: Numbers
    """0 for a node whose pods do not count."""
    eligible: Numbers
    width: int


DomainCache = dict[Hashable, Domains]


def counted(books: Books, cache: DomainCache, shape: Shape, spread: Spread) -> tuple[Domains, Tally]:
    """The constraint's domains, and the pods that it counts in each."""
    kin, spec = shape.kin, shape.spec
    keys = tuple(other.topology_key for other in spec.spread if other.hard == spread.hard)
    layout = (spread.topology_key, keys, spread.honor_node_affinity, spread.honor_taints, spec.nodes)
    domains = cache.get(layout)
    if domains is None:
        domains = cache[layout] = _domains(books.nodes, spread, keys, spec.nodes)
    describes: Callable[[Kin], bool]
    if spec.spread:
        # Unlike everywhere else, an empty selector counts no pod here.
        pods = PodSelector(spread.selector or None, (kin.namespace,))
        subject: Hashable = pods
        anchors = anchors_of(pods)
        describes = lambda other: not other.terminating and books.census.selects(pods, other)  # noqa: E731
    else:
        subject, anchors = kin.workload, [workload_mark(kin.workload)]
        describes = lambda other: not other.terminating  # noqa: E731
    return domains, books.census.tally((subject, layout), anchors, describes, domains.of_eligible_node, domains.width)


def checks(books: Books, cache: DomainCache, shape: Shape) -> list[Check]:
    found = []
    for spread in shape.spec.spread:
        if spread.hard:
            domains, tally = counted(books, cache, shape, spread)
            found.append(masked(Rule.SPREAD, f"{_REASON} (missing required label)", domains.of_node > 0))
            found.append(_within_skew(spread, domains, tally, matches(spread.selector, shape.kin.labels)))
    return found


def preferences(books: Books, cache: DomainCache, shape: Shape) -> list[Preference]:
    by_default = not shape.spec.spread and shape.kin.workload and books.nodes.order is NodeOrder.FAIR
    soft = _DEFAULTS if by_default else [spread for spread in shape.spec.spread if not spread.hard]
    if not soft:
        return []
    terms = []
    scored = books.nodes.present
    for spread in soft:
        domains, tally = counted(books, cache, shape, spread)
        # Whole thousandths, so that the last digit of a logarithm cannot differ between machines.
        terms.append((round(1000 * math.log(len(domains.eligible) + 2)), tally, domains.of_node, spread.topology_key))
        scored = scored if by_default else scored & (domains.of_node > 0)
    allowance = 1000 * sum(spread.max_skew - 1 for spread in soft)
    all_scored = np.array_equal(scored, books.nodes.present)

    def crowding(slots: Numbers) -> tuple[Numbers, int, int]:
        raw = np.full(len(slots), allowance, np.int64)
        for weight, tally, of_node, _ in terms:
            if tally.total:
                raw += (weight * tally.counts)[of_node[slots]]
        among = raw if all_scored else raw[scored[slots]]
        return (raw, int(among.min()), int(among.max())) if len(among) else (raw, 0, 0)

    def points(slots: Numbers) -> NDArray[np.float64]:
        raw, lowest, highest = crowding(slots)
        scaled: NDArray[np.float64] = (highest + lowest - raw) / highest if highest else np.ones(len(slots))
        return scaled if all_scored else scaled * scored[slots]

    def drift(slots: Numbers) -> list[tuple[float, str]]:
        own = [(weight, key) for weight, tally, _, key in terms if tally in shape.kin.tallies]
        span = max(crowding(slots)[2], sum(weight for weight, _ in own))
        return [(-weight / span, key) for weight, key in own]

    return [Preference(2, points, drift)]


def topics(shape: Shape) -> list[Mark]:
    selectors = [PodSelector(spread.selector, (shape.kin.namespace,)) for spread in shape.spec.spread if spread.hard]
    return [anchor for pods in selectors for anchor in anchors_of(pods)]


def _within_skew(spread: Spread, domains: Domains, tally: Tally, selects_itself: bool) -> Check:
    counts, of_node, eligible = tally.counts, domains.of_node, domains.eligible
    has_floor = len(eligible) >= max(spread.min_domains, 1)
    leeway = spread.max_skew - selects_itself
    # A slice costs nothing, and most often every domain is eligible.
    index: Slots = slice(1, None) if len(eligible) == domains.width - 1 else eligible
    emptiest = int(eligible[0]) if has_floor else 0

    def passes(slots: Slots) -> Mask:
        nonlocal emptiest
        # No domain holds fewer than none, so the others are looked at only once this one has a pod.
        if floor := counts.item(emptiest):
            emptiest = eligible.item(counts[index].argmin())
            floor = counts.item(emptiest)
        verdict: Mask = counts[of_node[slots]] <= floor + leeway
        return verdict

    return Check(Rule.SPREAD, _REASON, passes, resolvable=True, reopens=True)


def _domains(nodes: NodeTable, spread: Spread, keys: tuple[str, ...], constraints: NodeConstraints) -> Domains:
    mask = node_affinity.wanted(nodes, constraints) if spread.honor_node_affinity else nodes.present.copy()
    if spread.honor_taints:
        mask &= taints.tolerated(nodes, constraints)
    for key in keys:
        mask &= nodes.label(key).ids > 0
    column = nodes.label(spread.topology_key)
    of_eligible_node = column.ids * mask
    eligible = np.flatnonzero(np.bincount(of_eligible_node)[1:]) + 1
    return Domains(column.ids, of_eligible_node, eligible, column.width)
