"""Deciding whether two short answers are the same despite differences in case, markup, number format or units."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from swarmboard.tasks.grading.answers import LATEX_WRAPPER
from swarmboard.tasks.grading.choices import DISMISSED
from swarmboard.tasks.grading.numbers import number_in
from swarmboard.tasks.grading.wording import DOUBT, IS, PUNCTUATION, UNSPACED_IS, words

FORMATTING_LAYERS = 4
"""How many nested layers of formatting are removed, as in **"$42$"**. The limit keeps the time linear."""
LATEX = re.compile(r"\\(?=[$%{}])|\\!|\{(?=,\})|(?<=\{,)\}")
FRACTION = re.compile(r"\\[dt]?frac\{(\w+)\}\{(\w+)\}")
BOLD = re.compile(r"(?<![\w)])\*\*(?=\S)|(?<=\S)\*\*(?![\w(])")
WRAPPED = re.compile(r"'(.+)'|_(.+)_|\*(.+)\*|\$(.+)\$|\\\((.+)\\\)|\\\[(.+)\\\]|\"(.+)\"|`(.+)`")
# Bullets, quotes and punctuation at either end. The endings of "A*", "0.33..." and "5!" are kept as part of the answer.
EDGES = re.compile(r"^(?:[*\u2022] |- (?=[^\W\d])|[\"`])|(?:(?<!\.)\.|(?<=[^\W\d]{2})!|(?<!^[A-Za-z])\*|[\"`])$")
# A short answer followed by its explanation, as in "Lima, because ...".
REASON = re.compile(
    r"^(\S+(?: \S+){0,2}?)(?:, (?:because|since|which) |\. (?:It|This|That|The|There|I|We|Here|Let)[ ']).*"
    r"|^(\S+) because .*"
)

NUMBER = re.compile(
    r"(?P<sign>[-+]?)(?P<currency>[$\u20ac\u00a3]?)"
    r"(?P<digits>(?:(?:[1-9]\d{0,2}(?:[, ]\d{3})+|[1-9]\d*+|0)(?:\.\d++)?|\.\d++)(?:e[-+]?\d{1,3})?)"
    r"(?P<unit>(?: [^\W\d]|[%\u00b0\u20ac\u00a3$]|(?:[kcm]?[mg]|ml|mph)\b).*)?"
)
UNIT_NAMES = {"$": "", "\u20ac": "euros", "\u00a3": "pounds", "%": "percent", "\u00b0": "degrees"}
WITH_UNIT = re.compile(r"(-?[\d.]+) (\u00b0?[^\W\d]+(?:[ /][^\W\d]+){0,2}(?:\^[23])?)")
# Words that are not units, because they change the number before them, hedge it, or make it a date or a time.
NO_UNIT = re.compile(
    r"\b(?:(?:hundred|thousand|[a-z]+illion|dozen|lakh|crore|third|quarter|(?:four|fif|six|seven|eigh|nin|ten)th)s?"
    r"|hundredths?|thousandths?|half|halves|grand|mil|mn|bn|pi|\u03c0|[beiknxyz]|squared|cubed|factorial|plus|minus|negative"
    r"|or|and|to|not|no|if|maybe|perhaps|wrong|incorrect|over|below|least|most|am|pm|bce?"
    r"|january|february|march|april|may|june|july|august|september|october|november|december)\b"
)
# The left side of an equation, as in "x=5" and "2+3=5".
WORKING = re.compile(r"^(?:[a-z]|[-+*/^x\u00d7\u00f7()\d .,]++)=(?=-?\d)")
# An option's letter with its wording, unless the words take the option back or go on to choose another.
OPTION = re.compile(
    rf"\(?([a-z])\)(?!or\b|and\b|{DISMISSED.partition(' ')[2]})"
    r"(?![^()]*\b(?:one is|option is|choose|pick|actually|rather|but) (?:option )?[b-z]$)[^()]*"
)
# A line such as "Capital: Lima", in any language.
LABELLED = re.compile(r"((?:[^\W\d]+ ){0,2}[^\W\d]+):(.+)")
# An answer in a whole sentence, as in "the capital of peru is lima". It counts if its subject restates the question.
SENTENCE = re.compile(r"(.{1,300})\b(?:(?<=it')s|is|are|was|were|has|have|equals)\b ?(.+)")
SMALL_WORDS = {"the", "a", "an", "of", "in", "it", "that", "there", "they", "so", "thus", "therefore", "hence"}
SMALL_WORDS |= {"called", "s", *IS.split("|"), *UNSPACED_IS.split("|"), *"\u6240\u4ee5\u56e0\u6b64\u3067\u3059"}
"""Words that a sentence may add to those of the question without saying anything more."""
BEFORE_WORD = re.compile(r"(?:^|[ \"\u3040-\u9fff]|(?<!\d)[,:])$")
AFTER_WORD = re.compile(r"$|[ \"\u3040-\u9fff]|[,.](?!\d)")
REMARK = re.compile(r"(?<=[^\W\d]{2})(?:,(?:which|not|it is|it does)\b.*|\((?!or\b)[^()\d]+ [^()\d]+\))$")
"""Matches a remark after an answer, as in "lima,which is on the coast" and "yes,it is"."""
DIGITS = re.compile(r"-?[\d.]+")
DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


def without_formatting(text: str) -> str:
    """Return the text on one line, without Markdown, LaTeX, quotes, a full stop or a trailing explanation.

    Text that consists of nothing but formatting is not reduced to an empty string.
    """
    text = " ".join(unicodedata.normalize("NFC", text).translate(PUNCTUATION).split())
    text = BOLD.sub("", LATEX.sub("", text)).strip() or text
    text = REASON.sub(r"\1\2", text)
    for _ in range(FORMATTING_LAYERS):
        previous = text
        text = LATEX_WRAPPER.sub(r"\1", FRACTION.sub(r"\1/\2", text)).strip() or text
        wrapped = WRAPPED.fullmatch(text)
        text = (wrapped[wrapped.lastindex or 0] if wrapped else EDGES.sub("", text)).strip() or text
        if text == previous:
            break
    return text


@lru_cache(maxsize=1024)
def canonical(text: str) -> str:
    """Return one standard spelling of an answer, such as "1000" for "1,000.0" and "lima" for "**Lima**".

    A number with a leading zero, such as 007, is treated as text.
    """
    text = re.sub(r" ?([^\w ]) ?", r"\1", without_formatting(text).casefold())
    if letter := re.fullmatch(r"\(?([a-z])\)", text):
        return letter[1]
    if not (number := NUMBER.fullmatch(text)):
        return text
    value = Decimal(number["sign"] + re.sub("[, ]", "", number["digits"]))
    digits = f"{value:f}" if value else "0"
    units = (UNIT_NAMES.get(unit, unit.strip()) for unit in (number["unit"] or "", number["currency"]))
    return " ".join([digits.rstrip("0").rstrip(".") if "." in digits else digits, *filter(None, units)])


def number_and_unit(answer: str) -> tuple[str, str]:
    """Split a canonical answer into its number and its unit. Any other answer is returned whole, with unit ""."""
    match = WITH_UNIT.fullmatch(answer)
    return (match[1], match[2]) if match and not NO_UNIT.search(match[2]) else (answer, "")


def agree(answer: str, label: str, question: str = "") -> bool:
    """Return whether an answer matches a label, when both are in canonical form.

    Either may leave out its unit, but "5 km" does not match "5 miles". The answer may also be an equation, an option's
    letter with its wording, a number with a decimal comma, a sentence that adds only the label to words of `question`,
    or any sentence that gives the number which the label is.
    """
    main = REMARK.sub("", answer)
    if label in (answer, main) or _completes(main, label, question):
        return True
    readings = {answer, canonical(WORKING.sub("", answer))}
    if (sentence := SENTENCE.fullmatch(answer)) and {*words(sentence[1])} <= {*words(question), *SMALL_WORDS}:
        readings.add(canonical(sentence[2]))
    if option := OPTION.fullmatch(answer):
        readings.add(option[1])
    if DECIMAL_COMMA.fullmatch(answer):
        readings.add(canonical(answer.replace(",", ".")))
    if (labelled := LABELLED.fullmatch(answer)) and not DOUBT.search(labelled[1]):
        readings.add(canonical(labelled[2]))
    if DIGITS.fullmatch(label) and (number := number_in(answer, question, whole=False)):
        readings.add(number)
    return any(label in (each, _bare(each)) or each == _bare(label) for each in readings)


def restates(sentence: str, question: str) -> bool:
    """Return whether a sentence is mostly made of the question's words, as "So the capital of Peru is Lima" is."""
    own, asked = [word for word in words(sentence) if word not in SMALL_WORDS], set(words(question))
    return len(repeated := [word for word in own if word in asked]) > 1 and 2 * len(repeated) >= len(own)


def _completes(sentence: str, label: str, question: str) -> bool:
    """Return whether a sentence has the label, which the question has not, and otherwise only the question's words."""
    before, found, after = sentence.partition(label)
    if not found or not BEFORE_WORD.search(before[-2:]) or not AFTER_WORD.match(after):
        return False
    around, asked = words(f"{before} {after}"), set(words(question))
    is_new = not asked.issuperset(words(label)) and not DOUBT.search(f"{before} {after}")
    return is_new and len(asked.intersection(around) - SMALL_WORDS) > 0 and (asked | SMALL_WORDS).issuperset(around)


def _bare(answer: str) -> str:
    """Return the answer without its unit or a leading "the"."""
    return number_and_unit(answer)[0].removeprefix("the ")
