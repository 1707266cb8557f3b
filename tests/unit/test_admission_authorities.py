"""Renewal of the admission service's authorities over the years."""

from datetime import UTC, datetime, timedelta

from moorage.key_pairs import KeyPair
from moorage_admission.authorities import renewed, signer_among

START = datetime(2030, 1, 1, tzinfo=UTC)


def test_replicas_weeks_apart_trust_each_others_signer():
    authorities, history = [], []
    for week in range(200):
        now = START + timedelta(weeks=week)
        authorities = [KeyPair.from_pem(each.pem) for each in renewed(authorities, now)]
        signer = signer_among(authorities, now)
        assert len(authorities) <= 2 and signer.expiry - now > timedelta(days=90)
        history.append((signer.certificate, [each.certificate for each in authorities]))
    assert len({signer for signer, _ in history}) > 6
    for (old_signer, old_bundle), (signer, bundle) in zip(history, history[8:], strict=False):
        assert signer in old_bundle and old_signer in bundle


def test_after_a_long_absence_it_starts_afresh():
    later = START + timedelta(days=1000)
    (authority,) = renewed(renewed([], START), later)
    assert authority.expiry > later
