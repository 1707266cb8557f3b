import random

from moorage.model.selector_index import SelectorIndex
from moorage.model.selectors import Operator, Requirement, matches


def test_the_index_finds_what_trying_every_selector_does():
    dice, index, selectors, found = random.Random(1), SelectorIndex(), {}, 0

    def requirement():
        return Requirement(dice.choice("abc"), dice.choice([*Operator, Operator.IN]), tuple(dice.choices("123", k=2)))

    for _ in range(2000):
        name = f"s{dice.randrange(12)}"
        if dice.random() < 0.3:
            index.discard(name)
            selectors.pop(name, None)
        else:
            selectors[name] = tuple(requirement() for _ in range(dice.randrange(3))) if dice.random() < 0.9 else None
            index.put(name, selectors[name])
        labels = {key: dice.choice("123") for key in dice.sample("abc", dice.randrange(4))}
        expected = sorted(name for name, selector in selectors.items() if matches(selector, labels))
        assert index.matching(labels) == expected
        found += len(expected)
    assert found > 2000
