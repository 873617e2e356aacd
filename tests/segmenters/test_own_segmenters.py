"""Segmenters that users add: TOML files and entry points."""

import argparse
import re
from pathlib import Path

import numpy as np
import pytest

from bids_lesionsim.cli import doctor
from bids_lesionsim.errors import InputError, MissingInputError, ToolFailedError, UsageError
from bids_lesionsim.imaging.conventional import conventional
from bids_lesionsim.imaging.io import write_volume
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.segmenters.apply import apply_method
from bids_lesionsim.segmenters.definition import read_definition
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.segmenters.registry import (
    SegmenterOptions,
    check_remedy,
    defined_names,
    find_segmenter,
)
from tests.standins.install import install_standins, write_script
from tests.standins.scans import awkward_workspace, scan

SOUND = {
    "name": '"mine"',
    "command": '["cp", "{input}", "out.nii.gz"]',
    "output": '"out.nii.gz"',
    "labels": '"freesurfer"',
}


def define(folder, file="mine.toml", **changes):
    lines = [f"{key} = {value}\n" for key, value in (SOUND | changes).items() if value]
    (folder / file).write_text("".join(lines))
    return folder / file


def test_a_script_beside_its_definition_gives_labels_in_its_own_values(tmp_path, monkeypatch):
    t1w, truth = scan()
    folder = tmp_path / "my tool; v2"
    folder.mkdir()
    theirs = np.select([truth.data == 10, truth.data == 49, truth.data == 16], [1, 2, 3])
    theirs[:, :, ::2] += 4 * (theirs[:, :, ::2] == 3)
    write_volume(folder / "answer.nii.gz", conventional(truth.with_data(theirs)))
    script = write_script(
        folder / "tool.sh", 'test -s "$1" && echo "$3 $MODE" && cp "$2" out.nii.gz'
    )
    define(
        folder,
        command='["./tool.sh", "{input}", "{here}/answer.nii.gz", "{{x}}"]',
        output='"{folder}/out.nii.gz"',
        labels='{ Left-Thalamus = 1, "right thalamus" = 2, Brain-Stem = [3, 7] }',
        environment='{ MODE = "threads={threads}" }',
    )
    monkeypatch.chdir(folder)
    segmenter = find_segmenter("mine", SegmenterOptions(definitions=(Path("mine.toml"),)))
    labels = segmenter.segment(t1w, [], awkward_workspace(tmp_path, threads=2))
    assert np.array_equal(labels.data, truth.data * np.isin(truth.data, [10, 49, 16]))
    assert "\n{x} threads=2\n" in (tmp_path / "task.log").read_text()

    before = segmenter.versions()
    assert str(tmp_path) not in str(before)
    write_script(script, "echo edited")
    assert segmenter.versions() != before


@pytest.mark.parametrize(
    "change",
    [
        {"version": '"2"'},
        {"version": '["echo", 2]'},
        {"labels": '"cerebra"'},
        {"output": '"other.mgz"'},
        {"command": '["ln", "{input}", "out.nii.gz"]'},
        {"environment": '{ TOKEN = "secret" }'},
    ],
)
def test_every_part_of_a_definition_is_part_of_its_version(tmp_path, change):
    before = read_definition(define(tmp_path)).versions()
    after = read_definition(define(tmp_path, **change)).versions()
    assert after != before
    assert "secret" not in str(after)


def test_a_definition_saved_on_windows_reads_the_same(tmp_path):
    path = define(tmp_path)
    clean = read_definition(path).versions()
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert read_definition(path).versions() == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "mine"}, "not valid TOML"),
        ({"name": '"my_tool"'}, "letters and digits"),
        ({"output": None, "labels": None}, "lacks output, labels"),
        ({"comand": "[]"}, "`comand` is none of the keys"),
        ({"command": '"tool {input} > out.nii.gz"'}, "no shell reads it"),
        ({"command": '["tool", ["{input}"]]'}, "text in quotes"),
        ({"command": '["tool", "{image}"]'}, "may hold only {input}"),
        ({"command": '["tool", "{input.name}"]'}, "may hold only"),
        ({"command": '["tool", "{input"]'}, "for a brace"),
        ({"command": '["tool", "t1.nii"]'}, "never gets the image"),
        ({"output": '"/data/out.nii.gz"'}, "within {folder}"),
        ({"output": '"../out.nii.gz"'}, "within {folder}"),
        ({"output": '"out.nrrd"'}, ".mgz"),
        ({"labels": '"hammers"'}, "one of freesurfer"),
        ({"labels": "{ Thalamus = 1 }"}, "`Thalamus` in [labels]"),
        ({"labels": '{ Brain-Stem = "16" }'}, "whole numbers"),
        ({"labels": "{ Left-Putamen = 1, Right-Putamen = 1 }"}, "two structures"),
        ({"mask_arguments": '["--mask"]'}, "`mask_arguments` must be"),
        ({"version": "2.10"}, "`version` must be text"),
    ],
)
def test_a_faulty_definition_is_refused_with_its_file_and_cause(tmp_path, change, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{re.escape(message)}"):
        read_definition(define(tmp_path, **change))


def test_an_absent_definition_or_program_is_named(tmp_path):
    with pytest.raises(MissingInputError, match=r"absent\.toml"):
        read_definition(tmp_path / "absent.toml")
    with pytest.raises(MissingInputError, match=r"`no-such-tool`.*mine\.toml"):
        read_definition(define(tmp_path, command='["no-such-tool", "{input}"]')).versions()
    (tmp_path / "tool.sh").touch()
    with pytest.raises(MissingInputError, match="chmod"):
        read_definition(define(tmp_path, command='["./tool.sh", "{input}"]')).versions()


def test_the_licence_placeholder_is_the_given_file(tmp_path):
    licence = tmp_path / "key.txt"
    path = define(tmp_path, command='["cat", "{fs_license}", "{folder}/absent"]')
    with pytest.raises(MissingInputError, match="--fs-license-file"):
        read_definition(path, licence)
    licence.write_text("the key\n")
    with pytest.raises(ToolFailedError):
        read_definition(path, licence).segment(scan()[0], [], awkward_workspace(tmp_path))
    assert "the key" in (tmp_path / "task.log").read_text()


def test_names_are_unique_whatever_their_case(tmp_path):
    mine = define(tmp_path)
    assert defined_names(SegmenterOptions(definitions=(mine, mine))) == ["mine"]
    for name, owner in (("MINE", "mine.toml"), ("First", "built-in")):
        other = define(tmp_path, "other.toml", name=f'"{name}"')
        with pytest.raises(UsageError, match=f"taken by .*{owner}"):
            defined_names(SegmenterOptions(definitions=(mine, other)))
    with pytest.raises(UsageError, match=r"Choose from fusion, vote, .* mine"):
        find_segmenter("mien", SegmenterOptions(definitions=(mine,)))


PLUGIN = """
from bids_lesionsim.imaging.volume import Labels

class Bright:
    uses_atlases = False
    def versions(self):
        return {"threshold": "700"}
    def segment(self, t1w, atlases, workspace):
        t1w.data[t1w.data < 700] = 0
        return Labels(16 * (t1w.data > 0), t1w.grid)

class Parcellation(Bright):
    takes_lesion_mask = True
    def segment(self, t1w, atlases, workspace, lesions=None):
        from tests.standins.scans import scan
        deep = scan()[1].data * (1 if lesions is None else ~lesions.data)
        # FreeSurfer's left insula, which is the left caudate's 11 in a byte.
        return Labels(deep + 1035 * ((scan()[1].data == 0) & (t1w.data > 0)), t1w.grid)

class Raising(Bright):
    def segment(self, t1w, atlases, workspace):
        return 1 / 0

class Quitting(Bright):
    def segment(self, t1w, atlases, workspace):
        raise SystemExit(0)

class Weightless(Bright):
    def segment(self, t1w, atlases, workspace):
        open("absent.h5")

class Bare(Bright):
    def segment(self, t1w, atlases, workspace):
        return t1w.data
"""


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    record = tmp_path / "site" / "lab_tools-1.5.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: lab-tools\nVersion: 1.5\n")
    offers = [
        f"{name.lower()} = lab_tools:{name}"
        for name in ("Bright", "Raising", "Bare", "Gone", "Parcellation", "Quitting", "Weightless")
    ]
    (record / "entry_points.txt").write_text("\n".join(["[bids_lesionsim.segmenters]", *offers]))
    (record.parent / "lab_tools.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(record.parent)


def test_a_python_segmenter_plugs_in_and_cannot_change_our_image(tmp_path, plugins):
    t1w, _ = scan()
    before = t1w.data.copy()
    segmenter = find_segmenter("bright", SegmenterOptions())
    assert segmenter.name == "bright"
    assert segmenter.versions() == {"lab-tools": "1.5", "threshold": "700"}
    labels = segmenter.segment(t1w, [], awkward_workspace(tmp_path))
    assert np.array_equal(labels.data == 16, before >= 700)
    assert np.array_equal(t1w.data, before)


def apply(method, tmp_path, options=None, **more):
    parsed = parse_method(method)
    segmenter = find_segmenter(parsed.segmenter, options or SegmenterOptions())
    check_remedy(parsed, segmenter)
    return apply_method(parsed, segmenter, scan()[0], [], awkward_workspace(tmp_path), **more)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("raising", "ZeroDivisionError"),
        ("bare", "did not return Labels"),
        ("quitting", "SystemExit"),
        ("weightless", "FileNotFoundError"),
    ],
)
def test_a_plugins_fault_is_a_failed_result(tmp_path, plugins, name, message):
    assert message in apply(name, tmp_path).failure


def test_a_plugin_that_does_not_load_is_named(plugins):
    with pytest.raises(MissingInputError, match=r"`gone`.* does not load"):
        find_segmenter("gone", SegmenterOptions())


def test_cortical_labels_are_not_taken_for_deep_structures(tmp_path, plugins):
    assert np.array_equal(apply("parcellation", tmp_path).require().data, scan()[1].data)


def test_a_plugin_is_given_the_lesion_mask_if_it_takes_one(tmp_path, plugins):
    truth = scan()[1]
    lesions = Mask(truth.data == 26, truth.grid)
    labels = apply("parcellation+mask", tmp_path, lesions=lesions).require()
    assert np.array_equal(labels.data, truth.data * ~lesions.data)
    assert apply("parcellation", tmp_path, lesions=lesions).require().data[lesions.data].all()
    with pytest.raises(UsageError, match=r"bright takes no lesion mask. Use bright\+fill"):
        apply("bright+mask", tmp_path)


def test_a_command_is_given_the_lesion_mask_only_when_there_is_one(tmp_path):
    truth = scan()[1]
    write_volume(tmp_path / "answer.nii.gz", conventional(truth))
    write_script(
        tmp_path / "tool.sh", 'cp "$2" out.nii.gz; test -s "${4:-none}" && echo masked; true'
    )
    path = define(
        tmp_path,
        command='["./tool.sh", "{input}", "{here}/answer.nii.gz"]',
        mask_arguments='["--mask", "{lesion_mask}"]',
    )
    options, lesions = SegmenterOptions(definitions=path), Mask(truth.data == 26, truth.grid)
    for method, times in (("mine", 0), ("mine+mask", 1)):
        assert apply(method, tmp_path, options, lesions=lesions).status == "ok"
        assert (tmp_path / "task.log").read_text().count("\nmasked") == times


@pytest.mark.parametrize(
    "change",
    [
        {"command": '["cat", "{input}", "--weights={here}/models/a.bin"]'},
        {"command": '["cat", "{input}", "-v", "{here}/models:/models:ro"]'},
        {"environment": '{ WEIGHTS = "{here}/models/a.bin" }'},
    ],
)
def test_a_changed_file_is_noticed_however_it_is_named(tmp_path, change):
    (tmp_path / "models").mkdir()
    segmenter, seen = read_definition(define(tmp_path, **change)), []
    for content in ("old", "new", "old"):
        (tmp_path / "models" / "a.bin").write_text(content)
        seen.append(segmenter.versions())
    assert seen[0] == seen[2] != seen[1]


def test_the_doctor_tells_what_is_ready_from_what_is_missing(
    tmp_path, monkeypatch, capsys, plugins
):
    home = install_standins(tmp_path / "tools", monkeypatch)
    monkeypatch.setenv("PATH", str(home / "bin"))
    parser = argparse.ArgumentParser()
    doctor.add_arguments(parser)
    assert doctor.run(parser.parse_args(["--segmenter", str(define(tmp_path))])) == 0
    rows = [line.split(maxsplit=3) for line in capsys.readouterr().out.splitlines()]
    missing = {name: remedy for _, name, verdict, remedy in rows if verdict == "missing"}
    assert missing.keys() == {"niftyreg", "vote", "mine", "gone"}
    assert "conda install" in missing["niftyreg"]
    assert ["--tissue", "fast", "ready", "fast: FSL 6.0.7-standin"] in rows
