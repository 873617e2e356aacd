import argparse
import csv
import gzip
import shlex
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from bids_lesionsim.cli import fetch as command
from bids_lesionsim.errors import InputError, MissingInputError, OutputError, UsageError
from bids_lesionsim.inputs.reading import read_atlases, read_donors, read_hosts
from bids_lesionsim.inputs.selection import Selection
from bids_lesionsim.open_data import catalog
from bids_lesionsim.open_data import fetch as fetching
from bids_lesionsim.open_data.fetch import fetch, fetched_atlases, git_blob_sha1
from tests.mirror import serving
from tests.support import SHARED, needs_real_scans
from tests.validator import validation_errors

ATLASES, HEALTHY, MS = catalog.atlases(), catalog.healthy(), catalog.ms()
HEADS = catalog.healthy(heads=True)


def made_up_scan():
    image = nib.Nifti1Image(np.ones((4, 4, 4), np.uint8), np.eye(4))
    image.set_qform(np.eye(4), 1)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), mtime=0)


SCAN = made_up_scan()


def made_up(collection):
    """The collection, as if each of its files were SCAN."""
    digest = git_blob_sha1(SCAN)
    downloads = [replace(download, git_blob_sha1=digest) for download in collection.downloads]
    return replace(collection, downloads=tuple(downloads))


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    monkeypatch.setattr(fetching, "_PAUSES_S", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    monkeypatch.delenv(fetching.ATLAS_VARIABLE, raising=False)
    sources = [d.source for c in (ATLASES, HEALTHY, MS) for d in c.downloads]
    with serving(dict.fromkeys(sources, SCAN)) as server:
        monkeypatch.setattr(fetching, "GITHUB", server.url)
        yield server


def test_the_digest_is_gits():
    assert git_blob_sha1(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


@needs_real_scans("downloads.tsv")
def test_the_catalog_has_the_published_addresses_and_digests():
    with (SHARED / "downloads.tsv").open() as file:
        published = {
            f"{row['github_repository']}/{row['commit']}/{row['path']}": row["git_blob_sha1"]
            for row in csv.DictReader(file, delimiter="\t")
        }
    ours = {d.source: d.git_blob_sha1 for c in (ATLASES, HEALTHY, HEADS, MS) for d in c.downloads}
    assert len(ours) == 180
    assert ours.items() <= published.items()


def test_the_command_lays_out_valid_datasets_and_says_how_to_run_them(
    mirror, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(catalog, "atlases", lambda: made_up(ATLASES))
    monkeypatch.setattr(catalog, "healthy", lambda heads: made_up(HEALTHY))
    monkeypatch.setattr(catalog, "ms", lambda: made_up(MS))
    data = tmp_path / "open data"
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    assert fetched_atlases() is None

    assert command.run(parser.parse_args([str(data), "--mirror", mirror.url])) == 0

    printed = capsys.readouterr()
    assert "CC BY-NC 3.0" in printed.out and "Lesjak" in printed.out
    assert "[160/160]" in printed.err
    participant = shlex.split(printed.out.splitlines()[-2])
    assert participant[1] == str(data / "healthy") and str(data / "ms") in participant
    assert fetched_atlases() == data / "atlases"
    hosts = read_hosts(data / "healthy", Selection())
    assert (len(hosts), len({host.person for host in hosts})) == (20, 15)
    assert [h.name for h in hosts if h.person == "OAS1_0111"] == [
        "sub-1004_ses-1",
        "sub-1004_ses-2",
    ]
    assert all(host.labels.scheme[60] == 10 for host in hosts)
    assert len(read_atlases(data / "atlases", Selection())) == 15
    assert len(read_donors([data / "ms"], Selection())) == 30
    assert validation_errors(data / "healthy") == []
    assert validation_errors(data / "ms") == []


def test_a_cut_connection_is_tried_again(mirror, tmp_path):
    download = ATLASES.downloads[3]
    mirror.cuts = [download.source] * 2
    fetch(tmp_path, [made_up(ATLASES)], mirror.url)
    assert (tmp_path / "atlases" / download.target).read_bytes() == SCAN


def test_an_interrupted_fetch_keeps_what_it_has(mirror, tmp_path):
    download = ATLASES.downloads[3]
    mirror.cuts = [download.source] * 3
    with pytest.raises(MissingInputError, match=download.source):
        fetch(tmp_path, [made_up(ATLASES)], mirror.url)
    assert len(list(tmp_path.rglob("*.nii.gz"))) == 3

    mirror.requests.clear()
    fetch(tmp_path, [made_up(ATLASES)], mirror.url)
    assert mirror.requests == [download.source for download in ATLASES.downloads[3:]]


def test_a_corrupt_file_is_refused_by_name_and_the_rest_are_kept(mirror, tmp_path):
    download = ATLASES.downloads[0]
    mirror.files[download.source] = SCAN[:-1] + b"!"
    with pytest.raises(InputError, match=r"1000_SS.nii.gz is corrupt.*sub-1000_T1w.nii.gz"):
        fetch(tmp_path, [made_up(ATLASES)], mirror.url)
    assert len(list(tmp_path.rglob("*.nii.gz"))) == len(ATLASES.downloads) - 1


def test_a_users_files_are_never_replaced(mirror, tmp_path):
    fetch(tmp_path, [made_up(ATLASES)], mirror.url)
    edited = [
        tmp_path / "atlases" / name for name in ("participants.tsv", ATLASES.downloads[1].target)
    ]
    for path in edited:
        path.write_text("edited")
    with pytest.raises(OutputError, match=r"sub-1000_dseg.nii.gz is not the published file"):
        fetch(tmp_path, [made_up(ATLASES)], mirror.url)
    assert [path.read_text() for path in edited] == ["edited", "edited"]

    (tmp_path / "ms").mkdir()
    (tmp_path / "ms" / "README").write_text("mine")
    with pytest.raises(OutputError, match="did not write"):
        fetch(tmp_path, [made_up(MS)], mirror.url)
    assert [path.read_text() for path in (tmp_path / "ms").iterdir()] == ["mine"]


def test_a_mirror_must_be_a_url(tmp_path):
    with pytest.raises(UsageError, match="file://"):
        fetch(tmp_path, [ATLASES], str(tmp_path))
