"""Node constraints, affinities and spread constraints, as pods and task groups state them."""

from typing import Generic, Literal, TypeVar

from msgspec import field
from msgspec.structs import replace

from moorage.intake.selectors import (
    LabelSelector,
    NodeSelectorTerm,
    NodeSelectorTerms,
    label_selector,
    narrowed,
    node_selector,
    node_term,
)
from moorage.intake.wire import Int32, Wire
from moorage.model.constraints import AffinityTerm, NodeConstraints, PodAffinity, PodSelector, Spread, Toleration
from moorage.model.selectors import Operator, selector_of

Required = TypeVar("Required")
Preferred = TypeVar("Preferred")


class WireToleration(Wire):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class NodePreference(Wire):
    weight: Int32
    preference: NodeSelectorTerm = field(default_factory=NodeSelectorTerm)


class PodTerm(Wire):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PodPreference(Wire):
    weight: Int32
    pod_affinity_term: PodTerm


class Terms(Wire, Generic[Required, Preferred]):
    required: Required | None = field(name="requiredDuringSchedulingIgnoredDuringExecution", default=None)
    preferred: tuple[Preferred, ...] = field(name="preferredDuringSchedulingIgnoredDuringExecution", default=())


class Affinity(Wire):
    node_affinity: Terms[NodeSelectorTerms, NodePreference] = field(default_factory=Terms)
    pod_affinity: Terms[tuple[PodTerm, ...], PodPreference] = field(default_factory=Terms)
    pod_anti_affinity: Terms[tuple[PodTerm, ...], PodPreference] = field(default_factory=Terms)

    def pod_terms(self) -> list[PodTerm]:
        both = (self.pod_affinity, self.pod_anti_affinity)
        required = [term for terms in both for term in terms.required or ()]
        return required + [each.pod_affinity_term for terms in both for each in terms.preferred]


class SpreadConstraint(Wire):
    topology_key: str
    max_skew: Int32
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: Int32 = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"
    match_label_keys: tuple[str, ...] = ()


def node_constraints(
    labels: dict[str, str], affinity: Affinity | None, tolerations: tuple[WireToleration, ...]
) -> NodeConstraints:
    terms = (affinity or Affinity()).node_affinity
    preferred = [(each.weight, node_term(each.preference)) for each in terms.preferred]
    tolerated = {
        Toleration(each.key, None if each.operator == "Exists" else each.value, each.effect)
        for each in tolerations
        if each.operator in ("", "Equal", "Exists")
    }
    return NodeConstraints(
        selector=selector_of(labels),
        required=node_selector(terms.required),
        preferred=tuple((weight, term) for weight, term in preferred if weight and term),
        tolerations=tuple(sorted(tolerated, key=repr)),
    )


def pod_affinity(affinity: Affinity | None, namespace: str) -> PodAffinity | None:
    if affinity is None or not affinity.pod_terms():
        return None
    attracting, repelling = affinity.pod_affinity, affinity.pod_anti_affinity
    return PodAffinity(
        required=tuple(_affinity_term(term, namespace) for term in attracting.required or ()),
        forbidden=tuple(_affinity_term(term, namespace) for term in repelling.required or ()),
        preferred=tuple(
            (sign * each.weight, _affinity_term(each.pod_affinity_term, namespace))
            for sign, terms in ((1, attracting), (-1, repelling))
            for each in terms.preferred
        ),
    )


def spread(constraints: tuple[SpreadConstraint, ...]) -> tuple[Spread, ...]:
    return tuple(
        Spread(
            topology_key=each.topology_key,
            selector=label_selector(each.label_selector),
            max_skew=each.max_skew,
            hard=each.when_unsatisfiable == "DoNotSchedule",
            min_domains=each.min_domains,
            honor_node_affinity=each.node_affinity_policy == "Honor",
            honor_taints=each.node_taints_policy == "Honor",
        )
        for each in constraints
    )


def with_spread_keys(constraints: tuple[SpreadConstraint, ...], labels: dict[str, str]) -> tuple[SpreadConstraint, ...]:
    """Folds in `matchLabelKeys`, which API servers before 1.34 leave to the scheduler. Twice is the same as once."""
    if not any(each.match_label_keys for each in constraints):
        return constraints
    return tuple(
        replace(each, label_selector=narrowed(each.label_selector, each.match_label_keys, Operator.IN, labels))
        for each in constraints
    )


def fold_affinity_keys(affinity: Affinity | None, labels: dict[str, str]) -> None:
    """Only for a pod that the API server has not seen: it does this once, and the labels may change later."""
    for term in affinity.pod_terms() if affinity else ():
        matched = narrowed(term.label_selector, term.match_label_keys, Operator.IN, labels)
        term.label_selector = narrowed(matched, term.mismatch_label_keys, Operator.NOT_IN, labels)


def _affinity_term(term: PodTerm, namespace: str) -> AffinityTerm:
    own_namespace = not term.namespaces and term.namespace_selector is None
    namespaces = (namespace,) if own_namespace else tuple(sorted(set(term.namespaces)))
    pods = PodSelector(label_selector(term.label_selector), namespaces, label_selector(term.namespace_selector))
    return AffinityTerm(pods, term.topology_key)
