"""LaTeX tables: labels are text, and numbers are in math mode."""

import math

import pytest

from evolve.intervals import Estimate
from evolve.reports.latex import escape_latex, format_latex_table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\input{x} 5% & $a_b$ #1", r"\textbackslash{}input\{x\} 5\% \& \$a\_b\$ \#1"),
        ("[0, 1]*", "{[}0, 1{]}{*}"),
        ("--quick", "-{}-quick"),
        ("σ ≥ 2", r"\ensuremath{\sigma} \ensuremath{\geq} 2"),
        ("a\n\nb\x00", "a b"),
        ("e\u0301^^M", r"é\textasciicircum{}\textasciicircum{}M"),
    ],
)
def test_escape_latex(text, expected):
    assert escape_latex(text) == expected


def test_table_formats_each_cell_type():
    rows = [
        ["a_b", 1200, Estimate(0.5, -0.25, math.inf)],
        ["c", None, Estimate(-0.0001, None, None)],
        ["d", 1234.5678, math.nan],
    ]
    assert format_latex_table(["Name", "Genes", "Mean"], rows, "one\ntwo").splitlines() == [
        "% one two",
        r"% Needs \usepackage{booktabs}.",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"Name & Genes & Mean \\",
        r"\midrule",
        r"a\_b & $1{,}200$ & $0.500$ {\scriptsize $[-0.250, \infty]$} \\",
        r"c & -- & $0.000$ \\",
        r"d & $1{,}235$ & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
