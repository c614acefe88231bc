"""Tables, figures and text as LaTeX. Users' text stays text."""

from hoplab.errors import printable
from hoplab.model.tables import TextTable
from hoplab.output.paper.plot import Plot, chunks

_PLAIN = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: "{" + char + "}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
}
# pdfLaTeX stops at a character that it was not told of, so there it gets its number.
_ANY_CHARACTER = r"""\providecommand{\hoplabchar}[2]{\ifdefined\Umathcode#1\else
\ifcsname u8:\detokenize{#1}\endcsname#1\else\mbox{[U+#2]}\fi\fi}
"""
_NEEDS = "% Needs the packages booktabs and graphicx, and with pdfLaTeX, fontenc with T1.\n"
_ROWS_ON_A_PAGE, _WAITING_FLOATS = 36, 10
_WIDEST = r"\ifdim\width>\linewidth\linewidth\else\width\fi"


def escape(text: str) -> str:
    def one(char: str) -> str:
        if ord(char) < 0x100:
            return _PLAIN.get(char, char)
        return rf"\protect\hoplabchar{{{char}}}{{{ord(char):04X}}}"

    escaped = "".join(map(one, printable(text)))
    # Pairs of these would become dashes and quotation marks.
    for char in "--,,":
        escaped = escaped.replace(char * 2, f"{char}{{}}{char}")
    return escaped


def _file(*lines: str) -> str:
    body = "\n".join(lines) + "\n"
    return _NEEDS + _ANY_CHARACTER * (r"\hoplabchar" in body) + body


def paragraph(text: str) -> str:
    return _file(escape(text).replace(". ", ".\n"))


def table(text_table: TextTable, origin: str) -> str:
    """A long one goes on in further floats. Unlike longtable, these shrink to the page's width,
    and work in two columns."""

    def line(cells: list[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    caption = " ".join(
        filter(None, [f"{text_table.title}.", text_table.verdict, *text_table.notes, origin])
    )
    parts, lines = chunks(text_table.rows, _ROWS_ON_A_PAGE) or [[]], []
    for place, rows in enumerate(parts):
        first = rf"\caption{{{escape(caption)}}}\label{{tab:{text_table.name}}}"
        continued = rf"\tablename~\ref{{tab:{text_table.name}}}, continued.\par\medskip"
        lines += [
            # LaTeX can keep only so many floats waiting.
            *[r"\clearpage"] * (place > 0 and place % _WAITING_FLOATS == 0),
            r"\begin{table}" + "[tp]" * bool(parts[1:]) + r"\centering\small",
            continued if place else first,
            rf"\resizebox{{{_WIDEST}}}{{!}}{{%",
            rf"\begin{{tabular}}{{{'l' * text_table.labels:r<{len(text_table.columns)}}}}",
            r"\toprule",
            line(text_table.columns),
            r"\midrule",
            *map(line, rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return _file(*lines)


def figure(plot: Plot, origin: str) -> str:
    caption = f"{plot.title}. {plot.caption} {plot.source}. {origin}"
    return _file(
        r"\begin{figure}\centering",
        rf"\resizebox{{{_WIDEST}}}{{!}}{{\includegraphics{{{plot.name}.pdf}}}}",
        rf"\caption{{{escape(caption)}}}\label{{fig:{plot.name}}}",
        r"\end{figure}",
    )
