"""Host ports."""

from moorage.engine.books.ledger import Books
from moorage.engine.books.shapes import Kin, Mark, Shape, port_mark
from moorage.engine.rules.check import Check, Rule
from moorage.model.constraints import HostPort
from moorage.model.selectors import NODE_NAME_FIELD

_ANY_ADDRESS = "0.0.0.0"


def checks(books: Books, shape: Shape) -> list[Check]:
    wanted = shape.spec.host_ports
    if not wanted:
        return []
    addresses: dict[Mark, set[str]] = {}
    for port in wanted:
        addresses.setdefault(port_mark(port), set()).add(port.address)

    def clashes(used: HostPort) -> bool:
        ours = addresses.get(port_mark(used))
        return ours is not None and (used.address == _ANY_ADDRESS or used.address in ours or _ANY_ADDRESS in ours)

    def in_the_way(kin: Kin) -> bool:
        return any(map(clashes, kin.host_ports))

    column = books.nodes.label(NODE_NAME_FIELD)
    users, ids = books.census.tally(wanted, list(addresses), in_the_way, column.ids, column.width).counts, column.ids
    reason = "node(s) didn't have free ports for the requested pod ports"
    return [Check(Rule.PORTS, reason, lambda slots: users[ids[slots]] == 0, resolvable=True)]


def topics(shape: Shape) -> list[Mark]:
    return list(map(port_mark, shape.spec.host_ports))
