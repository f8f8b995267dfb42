"""The page's section on a regression's equation."""

from survlab.predictor.equation import Equation
from survlab.report.pages.page import Section

_MOST_LINES_UNFOLDED = 40


def equation_section(equation: Equation, file: str) -> Section:
    steps = [
        Section(title, text, code=[figures], is_folded=figures.count("\n") > _MOST_LINES_UNFOLDED)
        for title, (text, figures) in equation.steps.items()
        if figures
    ]
    text = f"The saved model, to be worked by hand. It is also in {file}, beside this page."
    return Section("The equation", [text, *equation.caveats], sections=steps)
