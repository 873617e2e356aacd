"""The commands that the docs show are right, and those that need nothing more are run."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from bids_lesionsim.cli import app, tools
from bids_lesionsim.open_data.demo_datasets import make_demo_datasets

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"bids-lesionsim": app, "lesionsim": tools}
# These need a network, a cluster or an outside program, or have tests of their own.
NOT_RUN = re.compile(
    r"lesionsim (fetch|submit|demo|change|benchmark|export bench)"
    r"|--(preset|segmenter|import)|first|freesurfer"
)


def blocks(page, languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, ("", "sh"))).replace("\\\n", " ").splitlines()
    # Square brackets mark a synopsis.
    return [line for line in lines if line.split(" ")[0] in PROGRAMS and "[" not in line]


@pytest.fixture
def as_a_reader(request, tmp_path, monkeypatch):
    """In a folder as `lesionsim fetch` lays it out, but small and synthetic."""
    # An export for training splits the donors, and so needs two.
    donors, here = 2 if "data.md" in request.node.name else 1, tmp_path / "here"
    made = make_demo_datasets(here / "data", n_hosts=2, n_atlases=2, n_donors=donors, spacing_mm=3)
    shutil.copy(next(made.ms.glob("sub-*/anat/*_T1w.nii.gz")), here / "t1w.nii.gz")
    shutil.copy(next(made.ms.glob("**/*_mask.nii.gz")), here / "lesions.nii.gz")
    monkeypatch.chdir(here)
    monkeypatch.setenv("LESIONSIM_ATLAS_DIR", "data/atlases")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def with_our_subjects(text):
    return text.replace("1004", "h1").replace("1116", "h2").replace("lj07", "p1")


@pytest.mark.usefixtures("as_a_reader")
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands(page):
    for line in commands(page):
        program, *words = shlex.split(with_our_subjects(line), comments=True)
        assert PROGRAMS[program].build_parser().parse(words)
        reads_a_study = "study" in words and "participant" not in words
        if not NOT_RUN.search(line) and (Path("study").exists() or not reads_a_study):
            # One shard of many leaves the study unfinished, and the group level says so.
            unfinished = "group" in words and "--shard" in "".join(commands(page))
            assert PROGRAMS[program].main(words) == unfinished, line


@pytest.mark.usefixtures("as_a_reader")
def test_the_python_example():
    names = {}
    exec(with_our_subjects(blocks(ROOT / "docs/python.md", ("python",))[0]), names)
    assert names["report"].is_file()
    assert names["result"].volumes_mm3["Left-Thalamus"] > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
