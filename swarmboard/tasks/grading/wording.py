# ruff: noqa: RUF001
"""The words and marks with which replies state an answer, in English and in other languages.

The parsers go by the shape of a reply wherever they can, such as a last line of the form "Label: value". These lists
only add what no shape reveals.
"""

import re

ANSWER = (
    "antwort|ergebnis|lösung|réponse|résultat|respuesta|resposta|resultado|risposta|antwoord|odpowiedź|odpověď|svar|"
    "svaret|vastaus|válasz|răspuns(?:ul)?|cevap|yanıt|jawaban(?:nya)?|jibu|đáp án|ответ|відповідь|απάντηση|उत्तर|"
    "উত্তর|الجواب|الإجابة|پاسخ|תשובה"
)
"""The word "answer" in other languages that put spaces between words."""
UNSPACED_ANSWER = "答案|答え|正解|回答|解答|答|정답|답|คำตอบ"
IS = "is|are|was|were|be|equals|ist|sind|lautet|est|sont|es|son|é|são|è|sono|jest|to|är|er|adalah|là|это|είναι"
"""Verbs that link a subject to its value."""
UNSPACED_IS = "是|为|為|选|選|は|은|는|คือ"
DOUBT = re.compile(
    r"\b(?:not|no|never|neither|nor|or|cannot|maybe|perhaps|wrong|incorrect|false|except|unlike|nicht|kein\w*|oder|"
    r"falsch|pas|ou|non|não|niet|nie|не|или)\b|n't\b|不是|不对|或"
)
"""Matches a word, in lower case, that denies or hedges the answer next to it."""

PUNCTUATION = str.maketrans(
    {chr(code + 0xFEE0): chr(code) for code in range(ord("!"), ord("~") + 1)}
    | dict(zip("−–‘’“”„«»「」【】。।、،٫\u00a0\u202f\u2009", '--\'\'"""""""()..,,.   ', strict=True))
    | dict.fromkeys("\u200b\ufeff")
)
"""Turns typographic and full-width marks into those of ASCII."""

SENTENCE_END = re.compile(
    r"(?<=[^\s.]{2}[.!?])(?<!\b(?:Mr|Ms|Dr|St|Mt|vs)\.)(?<!\bMrs\.)(?<!\\!)\s+(?=[^a-z])|(?<=[。！])"
)


def sentences(line: str) -> list[str]:
    """Split a line into its sentences. There is always at least one."""
    return [each for each in SENTENCE_END.split(line) if each.strip()] or [""]


def words(text: str) -> list[str]:
    """Split a text into words in lower case. In Chinese and Japanese, each character counts as one."""
    return re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.casefold())
