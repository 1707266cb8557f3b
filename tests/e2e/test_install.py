"""Moorage as users install it: outside the checkout, with only what the distribution declares."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from moorage.local.processes import Process
from tests.support import manifests as m
from tests.support.corpus import REPOSITORY

UV = (sys.executable, "-m", "uv", "--quiet", "--system-certs")


def run(*argv, cwd=None):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree as it is now, so that builds leave nothing in the checkout."""
    copy = tmp_path_factory.mktemp("source")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, copy)
    for name in ("libs", "services"):
        shutil.copytree(REPOSITORY / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    run("git", *identity, "commit", "--no-verify", "--message=Snapshot", cwd=copy)
    return copy


def wheel(source, folder):
    run(*UV, "build", "--wheel", f"--out-dir={folder}", source)
    (built,) = folder.glob("*.whl")
    tracked = run("git", "ls-files", "libs", "services", cwd=source).splitlines()
    assert not {path.partition("/")[2] for path in tracked} - set(zipfile.ZipFile(built).namelist())
    return built


def git_url(source, folder):
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_installed_moorage_schedules_pods(cluster, api, source, tmp_path, monkeypatch, origin):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv = tmp_path / "venv"
    run(*UV, "venv", f"--python={sys.executable}", venv)
    run(
        *UV,
        "pip",
        "install",
        f"--python={venv}",
        f"--constraint={REPOSITORY}/requirements.lock",
        origin(source, tmp_path),
    )
    assert run(venv / "bin/python", "-c", "import moorage; print(moorage.__file__)").startswith(str(venv))

    api.create_all([m.node("n"), m.pod("a"), m.pod("b")])
    with Process("moorage run", [venv / "bin/moorage", "run", f"--kubeconfig={cluster.kubeconfig}"]):
        assert api.wait_bound(2) == {"a": "n", "b": "n"}
