import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from bids_lesionsim.analysis.summary import analyse
from bids_lesionsim.anatomy.structures import Structure
from bids_lesionsim.report import tables
from bids_lesionsim.report.group_report import write_report
from bids_lesionsim.report.qc import write_qc_page
from bids_lesionsim.version import __version__
from tests.analysis.made_up import made_up_results, with_structures
from tests.report.drawn import write_images
from tests.support import needs_program

NAMES = ("<b>x</b>", "=1+1", "$a$")
HOST = "sub-01_ses-1"
METHODS = ("fusion", "fusion+fill")


def report(results, folder):
    return write_report(results, analyse(results), folder / "group")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A whole study whose databases, messages and versions have names that look like code."""
    folder = tmp_path_factory.mktemp("out")
    design = {"n_people": 6, "n_donors": 3, "doses_ml": [5], "failure_rate": 0.05}
    results = made_up_results(methods=METHODS, databases=NAMES, folder=folder, **design)
    results = replace(
        results,
        failures=results.failures.assign(message=NAMES[0]),
        findings=results.cases.query("host == @HOST").assign(method="fusion", message=NAMES[0]),
        provenance=replace(results.provenance, simulation_versions={NAMES[0]: NAMES[0]}),
    )
    write_images(results, HOST)
    cases = results.cases[results.cases.person == "01"].assign(donor=NAMES[0])
    write_qc_page(results.locations[HOST][0], cases, METHODS, findings=results.findings)
    report(results, folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page at a phone's width, and fails on any complaint or request that it makes."""
    page, trouble = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def open_page(path):
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.locator("b:text-is('x')").count() == 0
        return page

    yield open_page
    page.close()
    assert not trouble


@needs_program("chromium")
def test_the_report_is_whole_offline_and_names_stay_text(out, visit):
    page = visit(out / "group" / "report.html")
    assert set(NAMES) <= set(page.locator("td").all_inner_texts())
    assert "These people are synthetic" in page.inner_text("#answer")
    assert page.locator(".absent").all_inner_texts() == []
    assert page.locator("section").count() == 10
    assert page.locator("#doubts td").all_inner_texts() == [HOST, "every image", "fusion", NAMES[0]]
    assert "1 scan has doubtful results" in page.inner_text("#answer")
    link = page.locator("#worst a").first.get_attribute("href")
    assert link.startswith(f"../sub-01.html#{HOST}_ms")
    assert f'id="{link.partition("#")[2]}"' in (out / "sub-01.html").read_text()


@needs_program("chromium")
def test_the_qc_page_flickers_and_shows_the_chosen_outline(out, visit):
    page = visit(out / "sub-01.html")
    assert f"from donor {NAMES[0]}" in page.inner_text("main")
    assert page.locator(".notice").all_inner_texts() == [f"On every image, with fusion: {NAMES[0]}"]
    case = page.locator(".changed").first
    assert case.evaluate("layer => layer.getAnimations().length") == 1
    assert page.locator("[data-outline]:visible").count() == 0
    page.select_option("select", "fusion+fill")
    shown = page.locator("[data-outline]:visible")
    assert set(shown.evaluate_all("all => all.map(each => each.alt)")) == {"fusion+fill"}
    page.check("[value=healthy]")
    assert not case.is_visible()


def test_every_figure_of_the_paper_is_saved_and_names_stay_text_in_them(out):
    figures = out / "group" / "figures"
    for number in range(1, 7):
        assert len(list(figures.glob(f"paper_figure{number}_*"))) == 1
    texts = ElementTree.parse(figures / "paper_figure4_volume_scores.svg").findall(".//{*}text")
    assert set(NAMES) <= {text.text for text in texts}


def test_the_atrophy_case_flickers_against_its_own_baseline(out):
    cards = (out / "sub-01.html").read_text().split('<h3 id="')
    atrophy = next(card for card in cards if card.startswith(f"{HOST}_atrophy"))
    assert "<span>resampled</span>" in atrophy
    assert "<span>healthy</span>" not in atrophy


def test_a_qc_page_says_which_files_are_not_there(tmp_path):
    results = made_up_results(n_people=1, n_rescans=1, n_donors=1, methods=(), folder=tmp_path)
    write_images(results, HOST)
    page = write_qc_page(results.locations[HOST][0], results.cases, ["first"]).read_text()
    assert page.count("No segmentation by first.") == 6
    assert page.count("No image of this scan") == 1


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ({"manual_labels": False}, "claims nothing beyond its own images"),
        ({"n_donors": 0}, "No image has lesions."),
        ({"methods": ()}, "Nothing was segmented."),
        ({"always_failing": ["first"]}, "first: no result on any pair"),
    ],
)
def test_a_thin_study_says_what_it_lacks(tmp_path, design, expected):
    smallest = {"n_people": 1, "n_donors": 1, "controls": (), "methods": ["first"]}
    stale = tmp_path / "group" / "figures" / "paper_figure2_dice_scores.svg"
    stale.parent.mkdir(parents=True)
    stale.touch()
    page = report(made_up_results(folder=tmp_path, **smallest | design), tmp_path).read_text()
    assert expected in page
    assert not {"nan", "nan%", "None"} & set(page.replace("<", " ").replace(">", " ").split())
    assert not stale.exists()


def test_a_users_own_structures_are_drawn_under_their_own_names(tmp_path):
    own = (Structure("WM $x$", (1000, 10, 49), "WM $x$"), Structure("<i>CSF", (300, 12), "<i>CSF"))
    design = {"n_people": 1, "n_donors": 1, "methods": ["first"], "controls": ()}
    results = with_structures(made_up_results(folder=tmp_path, **design), own)
    write_images(results, HOST)
    page = report(results, tmp_path).read_text()
    assert "we measured WM $x$ and &lt;i&gt;CSF." in page
    assert "first, WM $x$: " in page
    assert "this study has none of them" in page
    texts = ElementTree.parse(tmp_path / "group/figures/volume_changes.svg").findall(".//{*}text")
    assert {"WM $x$", "<i>CSF"} <= {text.text for text in texts}


def test_the_methods_cite_what_ran_and_nothing_else(tmp_path):
    design = {"n_people": 1, "n_donors": 1, "methods": ["first"], "always_failing": ["first"]}
    results = made_up_results(folder=tmp_path, **design)
    settings = replace(results.provenance.settings, registration="niftyreg", blur_sigma_mm=0.75)
    ran = replace(results.provenance, settings=settings, synthetic=False)
    page = report(replace(results, provenance=ran), tmp_path).read_text()
    assert page.count("Modat et al., 2010") == page.count("Patenaude et al., 2011") == 2
    assert "σ = 0.75 mm" in page
    assert f"The statistics are those of bids_lesionsim {__version__}." in page
    assert "Visible on T1w (ml)" in page
    assert not any(word in page for word in ("Fischl", "Zhang", "Nyúl", "synthetic"))


def test_the_share_that_t1w_does_not_show_is_of_the_drawn_volume():
    results = made_up_results()
    drawn = results.lesions.assign(donor_drawn_mm3=1.25 * results.lesions["donor_volume_mm3"])
    for lesions, share in (drawn, "20.0%"), (results.lesions, "n/a"):
        rows = tables.dropped(replace(results, lesions=lesions)).rows
        assert {row[0].text: row[2].text for row in rows}["not visible on T1w"] == share


def test_the_first_screen_says_where_a_mask_was_one_that_no_user_has(tmp_path):
    design = {"n_people": 1, "n_donors": 1, "methods": ["a+fill+exact"], "controls": ()}
    results = made_up_results(folder=tmp_path, **design)
    ran = replace(results.provenance, simulation_versions={"simulation": "1"})
    page = report(replace(results, provenance=ran), tmp_path).read_text()
    assert "+exact is given a mask that no user has" in page
    assert "It gave remedies an exact mask" in page
