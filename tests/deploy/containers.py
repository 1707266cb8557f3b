"""The real Docker engine, with Compose and images that need no registry."""

import os
import shutil
import ssl
import subprocess
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from platformdirs import user_cache_path

from moorage_sandbox.binaries import fetched
from tests.support.chart import ROOT

BASE_RECIPE = Path(__file__).with_name("base.Dockerfile")
BASE_PACKAGES = "base-files,coreutils,dash,sed,wget,libstdc++6,python3,python3-pip,nats-server"
BASE = f"moorage-test-base:{sha256(BASE_RECIPE.read_bytes() + BASE_PACKAGES.encode()).hexdigest()[:12]}"
IMAGE = "moorage-test:latest"
IMAGES = {
    "MOORAGE_BASE_IMAGE": BASE,
    "MOORAGE_NATS_IMAGE": BASE,
    "MOORAGE_IMAGE": IMAGE,
    "MOORAGE_SANDBOX_IMAGE": "moorage-test-sandbox:latest",
}


def run(*argv, env=None, check=True):
    done = subprocess.run(argv, env=os.environ | (env or {}), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 or not check, f"{' '.join(map(str, argv))}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done


def docker(*arguments, env=None, check=True):
    return run("docker", *arguments, env=IMAGES | {"DOCKER_CONFIG": str(_with_plugins())} | (env or {}), check=check)


def gateway_of(network):
    """The host's own address on it."""
    return docker("network", "inspect", "--format={{(index .IPAM.Config 0).Gateway}}", network).stdout.strip()


@cache
def build_images():
    """Docker's own cache makes this quick while the lock file stays the same."""
    with FileLock(user_cache_path("moorage", ensure_exists=True) / "images.lock"):
        if docker("image", "inspect", BASE, check=False).returncode:
            _build_base()
        # What `docker compose build` calls. Compose will not call conda-forge's Buildx, which states no version.
        docker("buildx", "bake", "--file=docker-compose.yml", "--load")


def _build_base():
    with TemporaryDirectory() as folder:
        run("mmdebstrap", "--variant=extract", f"--include={BASE_PACKAGES}", "bookworm", f"{folder}/debian.tar")
        shutil.copy(ssl.get_default_verify_paths().cafile, f"{folder}/trusted.crt")
        docker("build", f"--tag={BASE}", f"--file={BASE_RECIPE}", folder)


@cache
def _with_plugins():
    """A configuration folder in which Docker finds Compose and Buildx."""
    programs = fetched("docker-plugins", "docker-compose>=2.24", "docker-buildx")
    with FileLock(programs.parent / "link.lock"):
        if not (link := programs.parent / "cli-plugins").exists():
            link.symlink_to(programs)
    return programs.parent
