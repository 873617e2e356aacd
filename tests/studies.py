"""Helpers for tests that run whole studies through the command line."""

import hashlib
import shutil

from bids_lesionsim.cli import app
from bids_lesionsim.tsv import read_table


def participant_arguments(data, out, *more):
    inputs = ["--ms-dir", data.ms, "--atlas-dir", data.atlases]
    # The default doses would triple most tests' work.
    inputs += ["--loads", "none"] * ("--loads" not in more)
    return [str(word) for word in (data.healthy, out, "participant", *inputs, *more)]


def participant(data, out, *more):
    return app.main(participant_arguments(data, out, *more))


def group(data, out, *more):
    return app.main([str(word) for word in (data.healthy, out, "group", *more)])


def table(out, name):
    return read_table(out / "group" / f"{name}.tsv")


def contents(out):
    """A digest of each image and table that the participant level wrote."""
    files = [*out.glob("sub-*/**/*.nii.gz"), *out.glob("sub-*/**/*.tsv")]
    return {str(f.relative_to(out)): hashlib.sha256(f.read_bytes()).hexdigest() for f in files}


def write_times(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("sub-*/**/*.nii.gz")}


def copy_of(data, folder):
    return type(data)(*(shutil.copytree(root, folder / root.name) for root in vars(data).values()))
