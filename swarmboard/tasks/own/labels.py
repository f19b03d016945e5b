"""Reading labels as data sets publish them: at the end of a worked solution, or several in one cell."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from swarmboard.tasks.grading.answers import statement_markers
from swarmboard.tasks.grading.free_text import stated

QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
VALUE = rf"(?:{QUOTED}|-?\d[\d.]*+(?:e[-+]?\d+)?|True|False|None|nan|null)"
ENTRY = re.compile(rf"(?:np\.\w+\()?({VALUE})", re.DOTALL)
# A list, tuple, set or NumPy array as Python prints it, which is how a data frame saves one in a CSV file.
PRINTED_LIST = re.compile(
    rf"(?:array\()?[\[({{]\s*+(?:(?:np\.\w+\({VALUE}\)|{VALUE})\s*+,?\s*+)++[\])}}](?:,\s*dtype=[^()]*)?\)?", re.DOTALL
)
ANSWER_KEYS = ("value", "text", "aliases", "answers", "spans")
"""The keys under which a label that is an object holds its answers, as in SQuAD and TriviaQA."""
MISSING = dict.fromkeys(("None", "nan", "null"))
LONGEST_LIST = 100_000
SOLUTION_WORDS = 8
"""A label with at least this many words before a stated answer is a worked solution."""


def split_solution(label: str) -> tuple[str, str]:
    """Split a label into its working and its final answer. The working is empty if the label is only an answer."""
    working, mark, final = label.strip().rpartition("####")
    is_final = final.strip() and "\n" not in final.strip() and (working or re.match(r"\s*-?\d", final))
    if mark and is_final and not working.endswith("#"):
        return re.sub(r"<<[^<>]*+>>", "", working).strip(), final.strip()
    markers = list(statement_markers(label))
    last = next((each for each in markers if each["boxed"]), next(iter(markers), None))
    if last and (last["boxed"] or "\n" not in last.string[last.end() :].strip()):
        before, after = last.string[: last.start()], last.string[last.end() :]
        is_solution = len((before + after).split()) > 3 if last["boxed"] else len(before.split()) >= SOLUTION_WORDS
        is_solution = is_solution or bool(before.strip() and before.rstrip("* ").endswith("\n"))
        if is_solution and (answer := stated(last.string[last.start() :].partition("\n\n")[0])):
            return label.strip(), answer.strip() if last["boxed"] else answer.strip().removesuffix(".")
    return "", label


def as_structure(cell: Any) -> list[Any] | dict[str, Any] | None:
    """Return the list or dictionary that a cell is, or that its text was printed from. Return None if it is neither."""
    if isinstance(cell, Mapping):
        return dict(cell)
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if not isinstance(cell, str):
        found = cell.tolist() if hasattr(cell, "tolist") else cell
        return list(found) if isinstance(found, list | tuple) else None
    if len(text := cell.strip()) > LONGEST_LIST or text == "[]":
        return [] if text == "[]" else None
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, SyntaxError, TypeError, RecursionError):
        if PRINTED_LIST.fullmatch(text):
            entries = ENTRY.findall(re.sub(r",\s*dtype=[^()]*\)$", "", text))
            return [_unquoted(each) if each[0] in "'\"" else MISSING.get(each, each) for each in entries]
        if re.match(r"(?:\[\s*)?\{\s*['\"]|\[\s*[\[(]\s*['\"]", text):
            printed = re.sub(r"array\((\[.*?\])(?:,\s*dtype=[^()]*)?\)", r"\1", text, flags=re.DOTALL)
            return as_structure(ast.literal_eval(re.sub(r"\}\s+\{", "}, {", printed)))
    return None


def _unquoted(entry: str) -> str:
    with suppress(ValueError):
        return str(json.loads(entry, strict=False) if "\\u" in entry or "\\/" in entry else ast.literal_eval(entry))
    return str(ast.literal_eval(entry))


def lists_several(cells: Sequence[Any]) -> bool:
    """Guess whether the printed lists of numbers in a column are several answers each, and not intervals or sequences.

    They are if some of the column's lists have only one entry or hold text, or if NumPy printed them.
    """
    printed = [cell.strip() for cell in cells if isinstance(cell, str) and PRINTED_LIST.fullmatch(cell.strip())]
    is_numpy = any(re.match(r"\[\s*[-\d.]+\s+[-\d.]|array|\[np\.", cell) for cell in printed)
    shows_it = any(re.search("['\"]", cell) or re.fullmatch(r"\[[^,]*\]", cell) for cell in printed)
    return is_numpy or (shows_it and len(printed) == len(cells))


def answers_in(cell: Any, *, lists: bool | None, numbers_too: bool, separator: str | None) -> list[Any]:
    """List the answers that one cell accepts.

    Args:
        cell: The label as the file has it.
        lists: Whether a list that is printed as text means several answers. None leaves it to the cell.
        numbers_too: Whether it then does so even if it holds only numbers.
        separator: The text between several answers, if the user has named one.
    """
    structure = as_structure(cell)
    if isinstance(structure, dict) and (lists is not False or not isinstance(cell, str)):
        found = [structure[key] for key in ANSWER_KEYS if key in structure]
        flat = [each for part in found for each in (part if isinstance(part, list) else as_structure(part) or [part])]
        return flat if any(as_structure(part) is not None for part in found) else [cell]
    if not isinstance(cell, str):
        return structure if isinstance(structure, list) else [cell]
    is_texts = not re.search(r"\d", re.sub(QUOTED, "", cell)) and not any(map(as_structure, structure or ()))
    if isinstance(structure, list) and structure and (lists or (lists is None and (numbers_too or is_texts))):
        return structure
    return cell.split(separator) if separator else [cell]
