"""What `advise` prints."""

from collections.abc import Iterator

from turntrace_analysis import Advice, words

from turntrace_cli.views.layout import paragraph
from turntrace_cli.views.terminal import Line, fit, safe

_INDENT = "    "


def advice_lines(advice: Advice, width: int) -> Iterator[Line]:
    yield from paragraph(advice.summary, "bold", width)
    findings = advice.findings
    for number, finding in enumerate(findings, 1):
        yield []
        yield fit([(f"{number:>2}. ", "dim"), (safe(finding.kind), "bold"), (f"  {safe(finding.name)}", "")], width)
        texts = [
            (f"Saves {finding.saving}, in {words.count(finding.turns, 'turn')}.", "green"),
            (finding.message, ""),
            (f"turntrace show --trace {finding.example}", "dim"),
        ]
        for text, style in texts:
            yield from ([(_INDENT, ""), *line] for line in paragraph(text, style, width - len(_INDENT)))
    if len(findings) > 1:
        yield []
        yield from paragraph("Each saving is for that fix alone. Together they may save less or more.", "dim", width)
