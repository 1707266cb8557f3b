"""How many rules one pod may bring. The API server accepts thousands, and each costs a pass over nodes or pods."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from moorage.model.constraints import NodeConstraints, PodAffinity
from moorage.model.selectors import Operator, Selector
from moorage.model.specs import PodSpec

_POD_TERMS = "pod affinity terms and spread constraints"
_JOINT_TERMS = "required pod affinity terms"
_POD_REQUIREMENTS = "requirements in selectors of pods"
_POD_VALUES = "values and namespaces in selectors of pods"
_NODE_TERMS = "node requirements, tolerations and host ports"
_COMPARISONS = "node requirements with Gt or Lt"
_NODE_VALUES = "values in node requirements"
_RESOURCES = "resource names"
_CLAIMS = "volume claims, disks and resource claims"

LIMITS = {
    _POD_TERMS: 100,
    _JOINT_TERMS: 16,
    _POD_REQUIREMENTS: 200,
    _POD_VALUES: 2000,
    _NODE_TERMS: 2000,
    _COMPARISONS: 32,
    _NODE_VALUES: 20_000,
    _RESOURCES: 100,
    _CLAIMS: 256,
}
_WEIGHTS = {_POD_TERMS: 1 / 4, _POD_VALUES: 1 / 256, _NODE_TERMS: 1 / 32, _COMPARISONS: 2, _NODE_VALUES: 1 / 256}


def bounded(spec: PodSpec) -> PodSpec:
    """Past a limit the spec says so and loses its rules. It keeps what it takes up, since a tenant can bind a pod."""
    counts = _counts([spec])
    if excess := _first_passed(counts):
        return replace(spec, nodes=NodeConstraints(), affinity=None, spread=(), excess=f"it has {excess}")
    return _with_weight(spec, counts)


def weighed(spec: PodSpec) -> PodSpec:
    return _with_weight(spec, _counts([spec]))


def with_claims_bounded(spec: PodSpec) -> PodSpec:
    """For a spec that was bounded before it had its volumes and claims, which are each replica's own."""
    return bounded(spec) if len(spec.volumes) + len(spec.claims) > LIMITS[_CLAIMS] else spec


def is_too_costly(selector: Selector | None) -> bool:
    """For the selector of a budget or a claim, which is tried on every pod or volume."""
    requirements = selector or ()
    values = sum(len(each.values) for each in requirements)
    return len(requirements) > LIMITS[_POD_REQUIREMENTS] or values > LIMITS[_POD_VALUES]


def excess_of(specs: Iterable[PodSpec]) -> str:
    """The first limit that the specs pass together; empty if none."""
    return _first_passed(_counts(specs))


def _with_weight(spec: PodSpec, counts: Counter[str]) -> PodSpec:
    weight = int(sum(counts[what] * each for what, each in _WEIGHTS.items()))
    return replace(spec, weight=weight) if weight else spec


def _counts(specs: Iterable[PodSpec]) -> Counter[str]:
    counts: Counter[str] = Counter()
    resources: set[str] = set()
    for spec in specs:
        counts.update(_pod_counts(spec) | _node_counts(spec) | {_CLAIMS: len(spec.volumes) + len(spec.claims)})
        resources.update(dict(spec.requests))
    counts[_RESOURCES] = len(resources)
    return counts


def _first_passed(counts: Counter[str]) -> str:
    passed = (
        f"{counts[what]:,} {what}, and the limit is {most:,}" for what, most in LIMITS.items() if counts[what] > most
    )
    return next(passed, "")


def _pod_counts(spec: PodSpec) -> dict[str, int]:
    if not (spec.affinity or spec.spread):
        return {}
    affinity = spec.affinity or PodAffinity()
    terms = [term.pods for term in (*affinity.required, *affinity.forbidden, *(term for _, term in affinity.preferred))]
    selectors: list[Selector | None] = [each.selector for each in spec.spread]
    selectors += [selector for term in terms for selector in (term.labels, term.namespace_selector)]
    requirements = [each for selector in selectors for each in selector or ()]
    return {
        _POD_TERMS: len(terms) + len(spec.spread),
        _JOINT_TERMS: len(affinity.required),
        _POD_REQUIREMENTS: len(requirements),
        _POD_VALUES: sum(len(each.values) for each in requirements) + sum(len(term.namespaces) for term in terms),
    }


def _node_counts(spec: PodSpec) -> dict[str, int]:
    nodes = spec.nodes
    selectors = (nodes.selector, *(nodes.required or ()), *(term for _, term in nodes.preferred))
    requirements = [each for selector in selectors for each in selector]
    return {
        _NODE_TERMS: len(requirements) + len(nodes.tolerations) + len(spec.host_ports),
        _COMPARISONS: sum(each.operator in (Operator.GT, Operator.LT) for each in requirements),
        _NODE_VALUES: sum(len(each.values) for each in requirements),
    }
