"""Names of nodes and of columns, as people and spreadsheets spell them."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubbub_host.base.errors import InputError
from hubbub_host.base.files import from_text
from hubbub_host.base.limits import NODES_MAX
from hubbub_host.base.wording import choose_from, printable, quoted
from hubbub_host.inputs.column import Column

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\u200b\u200e\u200f\ufeff]")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_WHOLE = re.compile(r"(-?\d+)[.,]0+")
_GROUPED = re.compile(r"[1-9]\d{0,2}([, ])\d{3}(?:\1\d{3})+")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d")
_UNIT = re.compile(r"(?:, [^()\[\]]*)?(?:\s*[(\[][^()\[\]]*[)\]])?\s*$")
SUM = re.compile(r"(?:grand |sub-?)?total[se]?|sum|summe|(?:ins)?gesamt(?:ergebnis)?|somme|totaal|Σ|overall", re.I)
MEAN = re.compile(r"average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|gemiddelde|overall", re.IGNORECASE)
SUMMARY = re.compile(f"{SUM.pattern}|{MEAN.pattern}", re.IGNORECASE)
STATISTIC = re.compile(r"min(?:imum)?|max(?:imum)?|median|std|st\.?d?\.?dev|sd|count", re.IGNORECASE)
# These are of folded headings.
NODE_HEADING = re.compile(
    r"(node|mote|sensor|station|device|board|site|location|room|logger|probe|entity|knoten|capteur)s?-?"
    r"(id|name|no|nr|number)?|id|name|mac|address|topic|deveui|serial(number)?|numersta"
)
INDEX_HEADING = re.compile(
    r"|#|index|idx|row(id|num|number)?|n[or]\.?|unnamed:\d+|level0|entryid|record|recno|f?id|objectid|sample|seq|counter"
)
UNIT_HEADING = re.compile(r"units?|unitofmeasure(ment)?|uom|einheit|unité")
KIND_HEADING = re.compile(
    r"(field|measurement|measurand|quantity|variable|param(eter)?|metric|property)(name|type|id)?"
    rf"|(sensor|reading|value|data)type|{UNIT_HEADING.pattern}"
)


def node_name(text: str) -> str:
    """The user's text, without what the program that saved it added: padding, or the .0 of a whole number."""
    name = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).translate(_FULL_WIDTH).split())
    if whole := _WHOLE.fullmatch(name):
        return whole[1]
    if grouped := _GROUPED.fullmatch(name):
        return name.replace(grouped[1], "")
    if _SCIENTIFIC.fullmatch(name) and (number := Decimal(name.replace(",", "."))) == int(number):
        return str(int(number))
    return name


def has_word(pattern: re.Pattern[str], name: str) -> bool:
    return any(map(pattern.fullmatch, re.findall(r"[^\W_]+", name)))


def is_total(name: str) -> bool:
    """Whether a name has a word such as Total or Mean, as "Room average (°C)" has."""
    return has_word(SUMMARY, name) or re.fullmatch(r"(?i:all)(?:[ _][a-z]+)?", name) is not None


def is_statistic(name: str) -> bool:
    return is_total(name) or STATISTIC.fullmatch(without_unit(name).rstrip(":.")) is not None


def natural_order(name: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts mote-2 before mote-10."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else (0, p) for i, p in enumerate(parts)], name


def typo_key(name: str) -> str:
    """Equal for two names if one is probably a typo of the other. Short ones, such as a and A, may well be meant."""
    return name.casefold().rstrip(".") if len(name) > 2 else name


def index_nodes(column: Column) -> tuple[list[str], NDArray[np.signedinteger[Any]]]:
    """The nodes in natural order, and each row's index into them: -1 where the cell is empty."""
    codes, texts = column.distinct()
    names: list[str] = []
    known: dict[str, str] = {}
    for code, text in enumerate(from_text(texts)):
        names.append(name := node_name(text))
        if name and (other := known.setdefault(typo_key(name), name)) != name:
            cause = f"the node {quoted(name)} differs from {quoted(other)} only in letter case or a final point."
            mend = "Spell one node's name the same way throughout, and give different nodes different names."
            raise column.error(np.argmax(codes == code), cause, mend)
        if len(known) > NODES_MAX:
            cause = f"{quoted(name)} is one more than the limit of {NODES_MAX:,} nodes."
            mend = f"Check that the column {quoted(column.name)} names the nodes, or use fewer of them."
            raise column.error(np.argmax(codes == code), cause, mend)
    nodes = sorted(known.values(), key=natural_order)
    index = {name: number for number, name in enumerate(nodes)}
    return nodes, np.array([index.get(name, -1) for name in names], dtype=np.int16)[codes]


def folded(heading: str) -> str:
    """A heading without regard to case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", _INVISIBLE.sub("", heading)).casefold())


def without_unit(heading: str) -> str:
    """The folded heading without a unit in brackets, or after a comma as HOBO writes it."""
    return folded(_UNIT.sub("", heading))


def matching(headings: Sequence[str], name: str) -> list[int]:
    """The columns that a name means. The closest spelling wins, since one table may have both t and T."""
    for normalise, sought in ((str.strip, name.strip()), (folded, folded(name)), (without_unit, folded(name))):
        if found := [index for index, heading in enumerate(headings) if normalise(heading) == sought]:
            return found
    return []


def node_number(name: str, names: list[str], left_out: Sequence[str], option: str) -> int:
    """The node that a user names on the command line."""
    name = name if name in names else node_name(name)
    if name not in names:
        why = "had no readings, so it was left out" if name in left_out else "is not in this run"
        raise InputError(option, f"node {printable(name)} {why}.", choose_from(name, names))
    return names.index(name)
