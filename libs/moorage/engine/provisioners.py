"""The provisioners that every engine has."""

from moorage.engine.books.nodes import NodeTable
from moorage.engine.devices.provisioner import Devices
from moorage.engine.provisioning import Provisioner
from moorage.engine.storage.provisioner import Storage


def provisioners_for(nodes: NodeTable) -> list[Provisioner]:
    return [Storage(nodes), Devices(nodes)]
