"""Self-made certificate authorities that overlap in time, so that replicas need not renew at the same moment."""

from datetime import datetime, timedelta

from moorage.key_pairs import KeyPair, new_authority, new_identity

LIFETIME = timedelta(days=364)


def renewed(authorities: list[KeyPair], now: datetime) -> list[KeyPair]:
    """The authorities to trust, oldest first. A successor joins when the newest has half its life left."""
    living = sorted((each for each in authorities if each.expiry > now), key=lambda each: each.expiry)
    if living and living[-1].expiry - now > LIFETIME / 2:
        return living
    return [*living, new_authority(f"moorage admission authority {now:%Y-%m-%d}", now, now + LIFETIME)]


def signer_among(authorities: list[KeyPair], now: datetime) -> KeyPair:
    """A successor signs only when it has long been trusted: once the one before it is in its last quarter."""
    return next(each for each in authorities if each.expiry - now > LIFETIME / 4)


def issue(authority: KeyPair, host: str, now: datetime) -> KeyPair:
    """A server's certificate. Each replica has its own, and the key is stored nowhere."""
    return new_identity("moorage admission", [host], now, authority.expiry, authority)
