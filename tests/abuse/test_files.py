"""Files that are past a limit, or that a slip of the hand would make us misread, are refused with the cause."""

import io

import pytest

from moorage.model.frames import Observed
from moorage.model.objects import Kind
from moorage.recording.format import Opening, Recording, RecordingWriter
from tests.support.offline import moorage

ROOT = "partitions:\n- name: default\n  queues:\n  - name: root\n"
POLICY = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
POD = "kind: Pod\nmetadata:\n  name: p\nspec:\n"
CLAIMS = "volumeClaimTemplates: [{}, {}, {}]"

REFUSED = {
    "aliases expand": ("simulate", f"a: &a [{'x' * 100_000}]\nb: [{'*a,' * 1000}]"),
    "aliases expand to": ("simulate", f"a: &a {'x' * 100_000}\nb: {{{'*a : 1,' * 1000}}}"),
    "more than 1,000,000 claims": (
        "simulate",
        f"kind: StatefulSet\nmetadata: {{name: a}}\nspec: {{replicas: 400000, template: {{}}, {CLAIMS}}}",
    ),
    "more than 100,000 maps and lists": ("validate", f"x: &a [{'{},' * 1000}]\npartitions: [{'*a,' * 101}]"),
    "more than 1,000 rules": ("validate", ROOT + f"  placementrules: [{'{name: user, parent: {name: user}},' * 501}]"),
    "pattern too large": ("validate", ROOT + "  placementrules: [{name: user, filter: {users: ['\\pL{400}']}}]"),
    "1 MiB with its aliases written out": ("validate", POLICY + f"x: &a {'x' * 10_000}\nprofiles: [{'*a,' * 110}]"),
    ":5: Pod p: spec.nodeselector: 'nodeselector' is unknown; did you mean nodeSelector?": (
        "simulate",
        POD + "  nodeselector: {a: b}",
    ),
    "containers[0].resources.Requests": ("simulate", POD + "  containers: [{resources: {Requests: {cpu: 1}}}]"),
    "'deployment' is unknown; did you mean Deployment?": ("simulate", POD + "---\nkind: deployment"),
    "did you mean Descheduler?": ("validate", ROOT + "---\nkind: descheduler"),
    "the key '\\xa0\\xa0nodeName' has a no-break space": ("simulate", POD + "\xa0\xa0nodeName: n"),
    ":2: this line has a no-break space": ("simulate", "kind: Pod\nmetadata:\xa0\n  name: p\n"),
    ":1: // starts a comment in neither": ("simulate", '// a note\n{\n"kind": "Pod"}'),
    ":3: not valid JSON": ("simulate", '{"kind": "Pod"}\n{"kind": "Pod"}\n{"kind": "Pod",}'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_the_refusal_names_the_cause(cause):
    command, text = REFUSED[cause]
    result = moorage(command, "-", stdin=text)
    assert result.exit_code == 1
    assert cause in result.output


def test_a_recording_that_packs_very_well_is_still_read():
    file, frame = io.BytesIO(), Observed(1, Kind.PODS, 1, 1, [], ["the same"] * 100_000)
    writer = RecordingWriter(file, Opening("0", "test"))
    writer.add(1, frame)
    writer.finish()
    assert list(Recording(io.BytesIO(file.getvalue()), "file").frames()) == [(1, frame)]
