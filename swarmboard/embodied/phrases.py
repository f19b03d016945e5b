"""Reading one step as a model words it, such as "pick up the potato from the fridge"."""

import re
from collections.abc import Iterable
from itertools import dropwhile

from swarmboard.embodied.asking import Unusable
from swarmboard.embodied.chores import VERBS, Chore, Step, Verb

SYNONYMS: dict[str, Verb] = {
    "pickup": "pick", "grab": "pick", "take": "pick", "place": "put", "shut": "close", "switch": "toggle",
    "turn": "toggle", "switchon": "toggle", "toggleon": "toggle", "turnon": "toggle", "cut": "slice",
}  # fmt: skip
TOWARDS = {"in", "into", "inside", "on", "onto", "to"}
"""The words that can stand before the receptacle of a put."""
BESIDE = TOWARDS | {"from", "out", "of", "with", "using", "at"}
"""The words that can stand before a tool or a place, which a step with any other verb does not need."""
FILLERS = {"the", "a", "an", "up", "down"}
"""The words that are ignored wherever they stand."""
STATES: dict[str, Verb] = {
    "open": "open", "opened": "open", "closed": "close", "shut": "close", "sliced": "slice", "cut": "slice",
    "picked": "pick", "picked up": "pick", "held": "pick", "on": "toggle", "switched on": "toggle",
    "turned on": "toggle",
}  # fmt: skip
"""The words that say of a thing that a verb has been used on it."""
LONGEST_NAME = 6
"""The most words into which a thing's name may be split, as in "soap bottle 2"."""
_IS = re.compile(r" (?:is|has been) (?:(?:taken|put|placed) )?", re.IGNORECASE)
_BEFORE_PLACE = re.compile(r" (?=(?:in|on) )", re.IGNORECASE)
_CARRYING = re.compile(r"\W*+(?:take|carry|bring|move) (.+?) (?:to|into|onto) (.+)", re.IGNORECASE)


def read_steps(phrase: str, chore: Chore) -> list[Step]:
    """Read one step, or a carrying such as "take Egg to Fridge", which is a pick and then a put."""
    if carrying := _CARRYING.fullmatch(phrase.rstrip()):
        picking = read_step(f"pick {carrying[1]}", chore)
        return [picking, read_step(f"put {picking.object} in {carrying[2]}", chore)]
    return [read_step(phrase, chore)]


def read_step(phrase: str, chore: Chore) -> Step:
    """Read a verb and its things, whatever their letter case and spacing. Raise `Unusable` rather than guess."""
    phrase = phrase.replace(" in or on ", " in ")  # a model copies this wording from the list of things
    first, *rest = [word for word in re.findall(r"[^\W_]+", phrase) if word.lower() not in FILLERS] or [""]
    if not (verb := (dict(zip(VERBS, VERBS, strict=True)) | SYNONYMS).get(first.lower())):
        raise Unusable(f"{first[:40]!r} is none of the verbs {', '.join(VERBS)}.")
    if verb == "toggle" and "off" in map(str.lower, rest):
        raise Unusable("A thing can be switched on, but not off.")
    if _CARRYING.fullmatch(phrase.rstrip()):
        raise Unusable(f"{phrase[:80]!r} is more than one step.")
    if not (rest := _without(rest, {"on"})):
        raise Unusable(f"The verb {verb} needs a thing.")
    thing, words = _take_name(rest, chore.room.things)
    rest = _without(words, TOWARDS if verb == "put" else BESIDE)
    if verb == "put" and not rest:
        raise Unusable("A put needs a receptacle.")
    if not rest:
        return Step(verb, thing)
    other, left = _take_name(rest, chore.room.things)
    if left or (verb != "put" and rest == words):
        raise Unusable(f"{phrase[:80]!r} is more than one step.")
    return Step(verb, thing, other if verb == "put" else None)


def read_fact(phrase: str, chore: Chore) -> Step:
    """Read a fact, such as "the fridge is open" or "Egg is in Fridge", as the step that brings it about."""
    phrase = " ".join(phrase.split())
    thing, *state = (_IS if _IS.search(phrase) else _BEFORE_PLACE).split(phrase, maxsplit=1)
    if not state:
        raise Unusable(f'{phrase.strip()[:60]!r} is not a fact to wait for, such as "Tin is on Bench".')
    verb = STATES.get(state[0].lower())
    return read_step(f"{verb} {thing}" if verb else f"put {thing} {state[0]}", chore)


def _take_name(words: list[str], things: Iterable[str]) -> tuple[str, list[str]]:
    """Return the thing whose name spans most of the first words, and the words after it."""
    names = {name.lower(): name for name in things}
    for length in range(min(len(words), LONGEST_NAME), 0, -1):
        if name := names.get("".join(words[:length]).lower()):
            return name, words[length:]
    raise Unusable(f"There is no {words[0][:40]!r} in the room.")


def _without(words: list[str], leading: set[str]) -> list[str]:
    return list(dropwhile(lambda word: word.lower() in leading, words))
