"""Decides what of a style sheet is inlined, so that the mail draws as its source does.

A `style` attribute beats every rule that is not `!important`. So `p { color: #111 }`, once inlined, would beat the
dark-mode `p { color: #eee }` that stays in the sheet. There are two cures:

1. Promote the kept declaration to `!important`, along with every one that outranks it, so that their order holds.
2. Where that would make it beat something new, such as a `style` that the author wrote, promote nothing and leave the
   declarations that it outranks in the sheet. Only a mail program that drops sheets then misses them.

What the author marked `!important` is inlined without the mark. The sheet still has it, and it can be outranked there.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec import Struct

from tidings.rendering.css import Declaration, Rule, TooIntricate

MAX_COMPARISONS = 1_000_000


class Match(Struct, gc=False):
    """A declaration that may apply to an element."""

    declaration: Declaration
    rule: Rule
    is_inlined: bool
    is_conditional: bool  # Whether it applies is known only when the mail is read.


class Element(Struct, gc=False):
    matches: list[Match]  # The weakest first.
    own: list[Declaration]  # Those of its `style` attribute.


def promotions(elements: Collection[Element]) -> set[Declaration]:
    """The declarations that must and can be made `!important`."""
    stronger: dict[Declaration, set[Declaration]] = defaultdict(set)
    weaker: dict[Declaration, set[Declaration]] = defaultdict(set)
    defeated, barred = set(), set()
    for weak, strong in _contests(elements):
        if strong.declaration.important:
            continue
        if weak.declaration.important:
            barred.add(strong.declaration)
            continue
        stronger[weak.declaration].add(strong.declaration)
        weaker[strong.declaration].add(weak.declaration)
        if weak.is_inlined and strong.is_conditional:
            defeated.add(strong.declaration)
    for element in elements if defeated else ():
        own = [each for each in element.own if not each.important]
        barred.update(each.declaration for each in element.matches if any(map(each.declaration.overlaps, own)))
    return _reached(defeated - _reached(barred, weaker), stronger)


def inlined(element: Element, promoted: Collection[Declaration]) -> tuple[list[Declaration], list[Declaration]]:
    """What goes before the element's own declarations, and what goes after them."""
    normal, important = [], []
    left: dict[str, list[Declaration]] = defaultdict(list)  # In the sheet alone, where it must still win. By family.
    for match in reversed(element.matches):
        declaration = match.declaration
        if declaration.important:
            important += [match] if match.is_inlined else []
        elif match.is_inlined and not any(map(declaration.overlaps, left[declaration.family])):
            normal.append(match)
        elif (match.is_inlined or match.is_conditional) and declaration not in promoted:
            left[declaration.family].append(declaration)
    own = {each.name: each.value for each in element.own}
    return (
        [each for each in _winners(normal) if each.name not in own],
        [each for each in _winners(important) if own.get(each.name) != each.value],
    )


def _winners(strongest_first: list[Match]) -> list[Declaration]:
    """The weakest first. A rule that sets a property twice keeps both, since the first is a fallback."""
    rules: dict[str, Rule] = {}
    kept = [
        each.declaration for each in strongest_first if rules.setdefault(each.declaration.name, each.rule) == each.rule
    ]
    return list(dict.fromkeys(kept))[::-1]


def _contests(elements: Collection[Element]) -> Iterator[tuple[Match, Match]]:
    """Each two matches that set the same thing on an element, the weaker first, in the families that have a stake."""
    at_stake = {
        match.declaration.family
        for element in elements
        for match in element.matches
        if match.is_conditional and not match.declaration.important
    }
    room = MAX_COMPARISONS
    for element in elements:
        earlier: dict[str, list[Match]] = defaultdict(list)
        for strong in element.matches:
            if (family := strong.declaration.family) in at_stake:
                if (room := room - len(earlier[family])) < 0:
                    raise TooIntricate
                yield from ((weak, strong) for weak in earlier[family] if weak.declaration.overlaps(strong.declaration))
                earlier[family].append(strong)


def _reached(starts: Iterable[Declaration], steps: Mapping[Declaration, set[Declaration]]) -> set[Declaration]:
    reached = set(starts)
    waiting = list(reached)
    while waiting:
        new = steps.get(waiting.pop(), set()) - reached
        reached |= new
        waiting += new
    return reached
