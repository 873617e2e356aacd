"""Stand-ins for FSL's, FreeSurfer's and FastSurfer's programs: `programs.py HOME NAME ARG...`.

Each takes the real program's options, writes its files and falls into its documented traps.
None holds anything of the real one: their "segmentation" is a template, scaled to the brain.
STANDIN_FAULT names a way to go wrong.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np

FAULT = os.environ.get("STANDIN_FAULT")
PAPER_STRUCTURES = [10, 11, 12, 13, 16, 17, 18, 26, 49, 50, 51, 52, 53, 54, 58]


def options(valued, flags=""):
    """Unknown options are an error. The rest of the arguments are `files`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("files", nargs="*")
    for name in valued.split():
        parser.add_argument(name)
    for name in flags.split():
        parser.add_argument(name, action="store_true")
    return parser.parse_args()


def unquoted():
    """Split the arguments again, as a script that does not quote its variables does."""
    sys.argv[1:] = " ".join(sys.argv[1:]).split()


def runs(program):
    """Call another program as a script does, which goes on after the shell's complaint."""
    return subprocess.run(["/bin/sh", "-c", '"$0"', program]).returncode == 0


def has_user_name():
    """As Python's getpass finds one; an "unknown user" is not in /etc/passwd."""
    variables = "LOGNAME", "USER", "LNAME", "USERNAME"
    return FAULT != "unknown user" or any(map(os.environ.get, variables))


def save_fsl(data, like, stem):
    extension = {"NIFTI": ".nii", "NIFTI_GZ": ".nii.gz"}[os.environ["FSLOUTPUTTYPE"]]
    nib.save(nib.Nifti1Image(data, like.affine), f"{stem}{extension}")


def brain_of(image):
    """All that lies inside the skull's dark layer, which is found along the rows of each axis."""
    tissue = image.get_fdata() > 0
    inside = np.ones(image.shape, bool)
    for axis in range(3):
        for step in (1, -1):
            rows = np.moveaxis(tissue, axis, 0)[::step]
            entries = np.cumsum(np.diff(rows, axis=0, prepend=False) & rows, axis=0)
            inside &= np.moveaxis((entries >= 2)[::step], 0, axis)
    return inside if inside.sum() > 0.3 * tissue.sum() else tissue


def has_skull(image):
    return brain_of(image).sum() < 0.9 * np.count_nonzero(image.get_fdata() > 0)


def segment(image, shape, affine):
    """The template's labels on a grid, placed by the brain's centre of mass and spread."""
    data, brain = image.get_fdata(), brain_of(image)
    points = nib.affines.apply_affine(image.affine, np.argwhere(brain))
    centre = np.average(points, axis=0, weights=data[brain])
    spread = np.sqrt(np.average((points - centre) ** 2, axis=0, weights=data[brain]))
    if FAULT == "bad affine":
        spread /= 1.8
    template = np.load(HOME / "template.npz")
    scale = template["spread"] / spread
    to_template = nib.affines.from_matvec(np.diag(scale), template["centre"] - scale * centre)
    to_voxels = np.linalg.inv(template["affine"]) @ to_template @ affine
    voxels = np.rint(to_voxels[:3, :3] @ np.indices(shape).reshape(3, -1) + to_voxels[:3, 3:])
    labels = template["labels"]
    return labels.take(np.ravel_multi_index(voxels.astype(int), labels.shape, "clip")).reshape(
        shape
    )


def save_conformed(image, path):
    """On another grid, in L, I, A order. The real one has 256 voxels of 1 mm a side."""
    size_mm = 0.8 * min(image.header.get_zooms())
    shape = (round(190 / size_mm),) * 3
    axes = size_mm * np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]])
    centre = nib.affines.apply_affine(image.affine, np.array(image.shape) / 2)
    affine = nib.affines.from_matvec(axes, centre - axes @ shape / 2)
    labels = segment(image, shape, affine)
    if FAULT == "other space":
        affine[:3, 3] += 400
    if FAULT == "mirrored":
        labels = labels[::-1]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(labels.astype(np.int32), affine), path)
    if FAULT == "truncated":
        os.truncate(path, Path(path).stat().st_size // 2)


def bet():
    unquoted()
    args = options("-f", "-m -R")
    source, stem = args.files
    image = nib.load(source)
    print("bet2 runs", "until its centre settles" if args.R and runs("dc") else "once")
    save_fsl(image.get_fdata() * brain_of(image), image, stem)
    if args.m:
        save_fsl(brain_of(image).astype(np.int16), image, f"{stem}_mask")


def fast():
    args = options("-t -n -o")
    image = nib.load(*args.files)
    data = image.get_fdata()
    classes = np.digitize(data, np.array([0.5, 0.87]) * np.percentile(data[data > 0], 85)) + 1
    save_fsl((classes * (data > 0)).astype(np.int32), image, f"{args.o}_seg")


def run_first_all():
    unquoted()
    args = options("-i -o", "-b")
    image = nib.load(args.i)
    Path(args.i.removesuffix(".nii.gz") + "_to_std_sub.mat").touch()
    logs = Path(f"{args.o}.logs")
    logs.mkdir()
    if not has_user_name():
        print("fsl_sub: KeyError: 'getpwuid(): uid not found'")
        return
    if not runs(HOME / "bin" / "fslecho"):
        return  # No step's command was written.
    configuration = os.environ.get("FSLSUB_CONF")
    if not configuration or "method: shell" not in Path(configuration).read_text():
        return  # The steps wait in the cluster's queue.
    print("fsl_sub runs", os.environ.get("FSLSUB_PARALLEL", "all"), "at once")
    errors = {"step error": "mesh is bad\n", "full disk": "No space left on device\n"}
    (logs / "first.e1.4").write_text(errors.get(FAULT, ""))
    if FAULT == "no output" or args.b == has_skull(image):
        return
    labels = segment(image, image.shape, image.affine)
    kept = PAPER_STRUCTURES[:-1] if FAULT == "lost structure" else PAPER_STRUCTURES
    save_fsl(labels * np.isin(labels, kept), image, f"{args.o}_all_fast_firstseg")


def recon_all():
    unquoted()
    steps = "-autorecon1 -autorecon2 -autorecon3 -subcortseg -noskullstrip -cw256"
    args = options("-sd -s -i -threads", steps)
    home = Path(os.environ["FREESURFER_HOME"])
    if not Path(os.environ.get("FS_LICENSE", home / "license.txt")).is_file():
        sys.exit("ERROR: no licence file")
    is_v8 = "-8." in (home / "build-stamp.txt").read_text()
    by_synthseg = is_v8 and os.environ.get("FS_V8_XOPTS") != "0"
    if is_v8 and not runs("uptime"):
        sys.exit("recon-all exited with ERRORS")
    subject = Path(args.sd, args.s)
    mri, running = subject / "mri", subject / "scripts" / "IsRunning.lh+rh"
    if running.exists() or (args.i and subject.exists()):
        sys.exit("ERROR: the subject exists")
    if args.i:
        mri.mkdir(parents=True)
        running.parent.mkdir()
        nib.save(nib.load(args.i), mri / "rawavg.mgz")
    running.touch()
    image = nib.load(mri / "rawavg.mgz")
    if args.autorecon1:
        if np.max(np.multiply(image.shape, image.header.get_zooms())) > 256 and not args.cw256:
            sys.exit("ERROR! FOV > 256")
        if not by_synthseg and not (runs("talairach_avi") and runs("gauss_4dfp")):
            sys.exit("ERROR: Talairach failed!")
        shutil.copy(mri / "rawavg.mgz", mri / "T1.mgz")
        skips = args.noskullstrip and sys.argv.index("-noskullstrip") > sys.argv.index(
            "-autorecon1"
        )
        if skips == has_skull(image):
            sys.exit("ERROR: skull stripping does not suit this image")
        if not skips:
            shutil.copy(mri / "T1.mgz", mri / "brainmask.mgz")
    if args.autorecon2 or args.subcortseg:
        if FAULT == "crash" or not (mri / "brainmask.mgz").exists():
            running.with_name("recon-all.error").touch()
            sys.exit("recon-all exited with ERRORS")
        print("aseg by", "SynthSeg" if by_synthseg else "GCA")
        save_conformed(image, mri / "aseg.presurf.mgz")
    if args.autorecon3:
        shutil.copy(mri / "aseg.presurf.mgz", mri / "aseg.mgz")
    running.unlink()


def run_samseg():
    args = options("-i -o --threads")
    save_conformed(nib.load(args.i), Path(args.o, "seg.mgz"))


def mri_synthseg():
    args = options("--i --o --threads", "--cpu")
    save_conformed(nib.load(args.i), args.o)


def run_fastsurfer():
    flags = "--seg_only --no_cereb --no_hypothal --allow_root --version"
    args = options("--t1 --sid --sd --device --threads", flags)
    if args.version:
        print("2.3.0+standin")
    elif not args.seg_only or not Path(args.t1).is_absolute():
        sys.exit("ERROR: needs an absolute path, and a licence for surfaces")
    else:
        result = Path(args.sd, args.sid, "mri", "aparc.DKTatlas+aseg.deep.mgz")
        save_conformed(nib.load(args.t1), result)


def docker():
    """`docker run` of FastSurfer's image, which sees the host through its one volume alone."""
    image = next(n for n, word in enumerate(sys.argv) if word.startswith("deepmi/fastsurfer:"))
    sys.argv, inner = sys.argv[:image], sys.argv[image + 1 :]
    args = options("--user --volume --network", "--rm --init")
    outside, inside = args.volume.split(":")
    if any(word.startswith("/") and not word.startswith(inside) for word in inner):
        sys.exit("No such file in the container")
    sys.argv[1:] = [word.replace(inside, outside, 1) for word in inner]
    run_fastsurfer()


if __name__ == "__main__":
    HOME, name = Path(sys.argv.pop(1)), sys.argv.pop(1)
    globals()[name.removesuffix(".sh").replace("-", "_")]()
