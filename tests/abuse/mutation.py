"""Puts wrong and extreme values into sound documents."""

import copy
import json

NUMBERS = [0, 1, -1, 2, 33, 2**31 - 1, -(2**31), 2**31, 2**63 - 1, 2**64, 10**400, 1.5, 1e308]
TEXTS = ["", " ", "\0", "a\nb", "²", "٣", "😀", "*", "/", "a/b", "..", "(", "root", "root.a.b", "9" * 5000, "8Ei", "1n"]
TEXTS += ["0", "-1", "100%", "true", "1e999", "2562047h", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-23:59"]
SHAPES = [None, True, [], {}, [None], [[]], [{}], {"": None}, ["a"], {"a": "b"}]


def mutate(dice, document):
    """Changes one place, perhaps within JSON that a text holds. Returns what it did."""
    places = list(_places(document))
    holder, key = dice.choice(places)
    old, roll = holder[key], dice.random()
    if isinstance(old, str) and old.startswith(('[{"', '{"')) and roll < 0.9:
        inner = json.loads(old)
        done = mutate(dice, inner)
        holder[key] = json.dumps(inner)
        return done
    if roll < 0.1:
        del holder[key]
        return key, "removed"
    if roll < 0.2:
        holder[key] = copy.deepcopy(dice.choice(SHAPES))
    elif isinstance(old, list):
        holder[key] = old + copy.deepcopy(old)
    elif roll < 0.4 and (alike := [each[name] for each, name in places if type(each[name]) is type(old)]):
        holder[key] = copy.deepcopy(dice.choice(alike))
    elif isinstance(old, bool):
        holder[key] = not old
    elif not isinstance(old, dict):
        holder[key] = dice.choice(TEXTS if isinstance(old, str) else NUMBERS)
    return key, ascii(holder[key])[:60]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
