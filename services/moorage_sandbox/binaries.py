"""Fetches Kubernetes and etcd from conda-forge, once for each user."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from moorage.errors import MoorageError

KUBERNETES_VERSION = "1.34.3"
PACKAGES = (f"kubernetes-server={KUBERNETES_VERSION}", f"kubernetes-client={KUBERNETES_VERSION}", "etcd>=3.4")


def program(name: str) -> Path:
    """The path of etcd, kubectl, kube-apiserver, kube-controller-manager or kube-scheduler."""
    return fetched(f"kubernetes-{KUBERNETES_VERSION}", *PACKAGES) / name


def fetched(folder: str, *packages: str) -> Path:
    """The folder of the packages' programs."""
    prefix = user_cache_path("moorage", ensure_exists=True) / folder
    complete = prefix / ".complete"
    if not complete.exists():
        with FileLock(f"{prefix}.lock"):
            if not complete.exists():
                print(f"Fetching {', '.join(packages)} from conda-forge into {prefix}", file=sys.stderr)
                # In a thread of its own, since the caller may be running an event loop.
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(asyncio.run, _install(prefix, packages)).result()
                complete.touch()
    return prefix / "bin"


async def _install(prefix: Path, packages: tuple[str, ...]) -> None:
    import rattler

    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no narrower base
        raise MoorageError(f"cannot fetch {packages[0]} from conda-forge: {' '.join(str(error).split())}") from error
