"""Runs that differ in name but not in method."""

from collections.abc import Iterable, Iterator

from hubbub_host.base.wording import listed


def same_rules(pairs: Iterable[tuple[str, str]]) -> Iterator[str]:
    """A caution for each rule that ran under several names. Each pair is an algorithm's name and its rule."""
    names: dict[str, set[str]] = {}
    for name, rule in pairs:
        names.setdefault(rule, set()).add(name)
    for rule, some in sorted(names.items()):
        if len(some) > 1:
            yield f"{listed(sorted(some))} ran the same rule, {rule}, so they do not compare two methods."
