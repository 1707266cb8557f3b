"""The review of a change to one of YuniKorn's ConfigMaps."""

import asyncio

import msgspec

from moorage.intake.checks.problems import summarise
from moorage.intake.queues.configmaps import MERGED_MAPS, ConfigMap, merged_keys
from moorage.intake.queues.keys import read_keys
from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage_admission.reviews import ALLOWED, Request, Verdict


class ConfigReviews:
    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._one_at_a_time = asyncio.Lock()

    async def validate(self, request: Request) -> Verdict:
        proposed = msgspec.json.decode(request.object, type=ConfigMap)
        if request.namespace != self._namespace or proposed.metadata.name not in MERGED_MAPS:
            return ALLOWED
        if proposed == msgspec.json.decode(request.old_object, type=ConfigMap | None):
            return ALLOWED  # A label or finalizer can be changed whatever the data says.
        other_name = next(name for name in MERGED_MAPS if name != proposed.metadata.name)
        response = await self._kube.get(api_path(CORE, "configmaps", self._namespace, other_name))
        others = [] if response.status == 404 else [response.check().decode(ConfigMap)]
        async with self._one_at_a_time:  # In a thread, since pods must not wait for a large file.
            return await asyncio.to_thread(_judge, proposed, others)


def _judge(proposed: ConfigMap, others: list[ConfigMap]) -> Verdict:
    keys, origins = merged_keys([proposed, *others])
    reading = read_keys(keys)
    # What is wrong in the other map alone must not block this one, or two bad maps could never be mended.
    errors = [each for each in reading.errors if origins[each.key] is proposed.metadata]
    if errors:
        return Verdict(f"invalid queue configuration: {summarise(errors)}")
    return Verdict(warnings=tuple(f"{origins[each.key].name}: {each}" for each in reading.problems))
