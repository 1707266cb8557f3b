"""One replica: it serves the reviews, and keeps its certificate and the registration current."""

import asyncio
from contextlib import suppress

import structlog

from moorage.errors import MoorageError
from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.runtime.health import Health
from moorage_admission.carriers import Manifest
from moorage_admission.certificates import SECRET_NAME, GivenCertificates, OwnCertificates
from moorage_admission.config_reviews import ConfigReviews
from moorage_admission.options import AdmissionOptions
from moorage_admission.pod_reviews import PodReviews
from moorage_admission.registration import CONFIG_PATH, IDENTITY_PATH, MUTATE_PATH, register
from moorage_admission.server import serving
from moorage_admission.view import ClusterView, Mirror

UPKEEP_INTERVAL_S = 10

log = structlog.get_logger()


async def serve_admission(kube: KubeClient, options: AdmissionOptions, health: Health) -> None:
    upkeep_due, registered = asyncio.Event(), asyncio.Event()
    view = ClusterView(kube, options.namespace, upkeep_due.set)
    pods, configs = PodReviews(view, options), ConfigReviews(kube, options.namespace)
    reviews = {MUTATE_PATH: pods.mutate, IDENTITY_PATH: pods.check_identity, CONFIG_PATH: configs.validate}
    mirrors = list(view.mirrors)
    certificates: GivenCertificates | OwnCertificates
    if options.given_certificate:
        certificates = GivenCertificates(options.given_certificate)
    else:
        certificates = OwnCertificates(kube, options.namespace, options.host)
        secrets = api_path(CORE, "secrets", options.namespace)
        mirrors.append(Mirror(kube, secrets, Manifest, SECRET_NAME, upkeep_due.set))

    with health.readiness("registration", registered.is_set):
        credentials = await certificates.current()
        async with asyncio.TaskGroup() as tasks:
            for mirror in mirrors:
                tasks.create_task(mirror.run())
            for mirror in mirrors:
                await mirror.listed.wait()
            async with serving(reviews, options.listen_address, options.port, lambda: credentials.context):
                while True:
                    upkeep_due.clear()
                    try:
                        credentials = await certificates.current()
                        await register(kube, options, view.settings, credentials.trust_bundle)
                    except MoorageError as error:
                        if not registered.is_set():
                            raise MoorageError(f"cannot register the webhooks: {error}") from error
                        log.warning("the certificate and registration stay as they are for now", error=str(error))
                    if not registered.is_set():
                        log.info("webhooks registered", host=options.host, port=options.port)
                        registered.set()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(upkeep_due.wait(), UPKEEP_INTERVAL_S)
