"""Present the gate's verdicts as a readable report, and as JUnit XML for CI systems."""

from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from swarmboard.report.compare import MOST_LISTED, format_flips, run_title
from swarmboard.report.document import Block, Bullets, Cell, Heading, Paragraph, Table, TableLine, printable
from swarmboard.report.gate import Verdict, exit_code
from swarmboard.report.wording import format_interval, format_number, format_p, marked

HEADLINES = ("The gate passed", "The gate failed", "The gate could not compare every run")
POWER = "Only statistically significant drops fail. Detects is a drop large enough to fail at least 80% of the time."


def describe_verdicts(verdicts: Sequence[Verdict]) -> list[Block]:
    """Return the report that `bench check` prints."""
    names = [f"{verdict.baseline.manifest.task}, {name}" for verdict, name in _titled(verdicts)]
    named_verdicts = list(zip(names, verdicts, strict=True))
    remarks = [(name, _reasons(each) * (each.outcome != "passed") + each.caveats) for name, each in named_verdicts]
    troubled = [f"{name}: {' '.join(sentences)}" for name, sentences in remarks if sentences]
    blocks: list[Block] = [
        Heading(HEADLINES[exit_code(verdicts)], 1),
        Table([_verdict_line(*each) for each in named_verdicts]),
    ]
    return [*blocks, Bullets(troubled), *[Paragraph(POWER)] * any(verdict.detectable for verdict in verdicts)]


def gate_page(verdicts: Sequence[Verdict]) -> list[Block]:
    """Return the same report for the viewer, with the failed runs first."""
    title, *report = describe_verdicts(
        sorted(verdicts, key=lambda each: ("failed", "error", "passed").index(each.outcome))
    )
    return [title, Paragraph("Each run stands beside its baseline. Open one to see the items that changed."), *report]


def junit(verdicts: Sequence[Verdict]) -> bytes:
    """Return the verdicts as JUnit XML, with a test case for each run of the baseline."""
    counts = Counter(verdict.outcome for verdict in verdicts)
    totals = {"tests": str(len(verdicts)), "failures": str(counts["failed"]), "errors": str(counts["error"])}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="bench check")
    for verdict, name in _titled(verdicts):
        names = {"classname": printable(verdict.baseline.manifest.task), "name": printable(name)}
        case = ElementTree.SubElement(suite, "testcase", names)
        if verdict.outcome != "passed":
            reasons = list(map(printable, _reasons(verdict, most=1000)))
            fault = ElementTree.SubElement(case, "error" if verdict.error else "failure", message=reasons[0])
            fault.text = "\n".join(reasons)
        if verdict.caveats:
            ElementTree.SubElement(case, "system-out").text = "\n".join(map(printable, verdict.caveats))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _titled(verdicts: Sequence[Verdict]) -> list[tuple[Verdict, str]]:
    rows = [verdict.baseline for verdict in verdicts]
    return [(verdict, run_title(verdict.baseline, rows)) for verdict in verdicts]


def _reasons(verdict: Verdict, most: int = MOST_LISTED) -> list[str]:
    if not (comparison := verdict.comparison):
        return [verdict.error]
    flipped = (("Lost", comparison.lost), ("Gained", comparison.gained))
    return [*verdict.failures, *(f"{name}: {format_flips(flips, most)}." for name, flips in flipped if flips)]


def _verdict_line(name: str, verdict: Verdict) -> TableLine:
    line: TableLine = {"Run": name, "Verdict": Cell(verdict.outcome, strong=verdict.outcome != "passed")}
    if comparison := verdict.comparison:
        gap = comparison.difference
        line["Run"] = Cell(name, run=comparison.second.id, against=comparison.first.id)
        line |= {"Baseline": f"{comparison.first.summary.mean:.3f}", "Now": f"{comparison.second.summary.mean:.3f}"}
        ratio = comparison.token_ratio
        tokens = "-" if ratio is None else marked(f"{ratio:.0%}", comparison.tokens_estimated)
        line |= {"Flips": str(len(comparison.flips)), "Tokens": tokens}
        if verdict.p is not None:
            line |= {
                "Change": format_interval(gap.interval),
                "p": format_p(verdict.p),
                "Detects": format_number(verdict.detectable, ".3f"),
            }
    return line
