"""Every figure on a page is also a vector file."""

import base64
from xml.etree import ElementTree

from survlab.report.figures import panels
from survlab.report.pages.figure_files import figure_names
from survlab.report.pages.page import Picture, Section, drawing, write_page


def test_a_figure_is_the_same_on_the_page_and_in_its_file(tmp_path):
    names = ["<script>--> \x01 $a$"]
    with drawing():
        first, again = (
            Picture.of(panels.intervals(names, [1], [0], [2], "x"), "../A b, c.") for _ in range(2)
        )
    write_page(tmp_path / "fit.html", "", [], [Section("One", pictures=[first])])
    svg = (tmp_path / "fit_a_b.svg").read_bytes()
    assert svg == again.image
    assert not [part for part in ElementTree.fromstring(svg).iter() if "script" in part.tag]
    assert base64.b64encode(svg) in (tmp_path / "fit.html").read_bytes()


def test_namesakes_are_told_apart_by_their_sections():
    figures = [
        (["Boards", "lung: cox"], "The AUC over time. Higher is better."),
        (["Boards", "aids: rsf"], "The AUC over time. Higher is better."),
        (["Boards", "aids: rsf"], "The AUC over time."),
        (["Boards", "aids: rsf"], "Calibration at time 2.5, in groups."),
    ]
    assert figure_names(figures) == [
        *("lung_the_auc_over_time", "aids_the_auc_over_time", "aids_the_auc_over_time-2"),
        "calibration_at_time_2_5",
    ]
    long = [([f"The incidence of death from a disease of the {x}"], "AUC") for x in ("eye", "ear")]
    assert [name[-7:] for name in figure_names(long)] == ["eye_auc", "ear_auc"]
