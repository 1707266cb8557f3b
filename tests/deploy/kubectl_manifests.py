"""Renders deploy/kubectl/ from the chart: `make manifests`."""

from tests.support.chart import CHART, NAMESPACE, ROOT, helm

FILES = {ROOT / "deploy/kubectl/moorage.yaml": {"shadow": False}, ROOT / "deploy/kubectl/shadow.yaml": {"shadow": True}}


def rendered(values):
    text = helm("template", "moorage", CHART, f"--namespace={NAMESPACE}", values=values)
    lines = (line for line in text.splitlines() if line.strip() and not line.startswith("# Source:"))
    return "\n".join(["# Generated from deploy/chart by `make manifests`. See docs/deployment.md.", *lines, ""])


if __name__ == "__main__":
    for path, values in FILES.items():
        path.write_text(rendered(values))
