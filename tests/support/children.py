"""The processes that a command has started."""

import psutil

from tests.support.waiting import eventually


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def wait_gone(children):
    assert children
    eventually(lambda: not any(map(_alive, children)))


def _alive(child):
    try:
        return child.is_running() and child.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
