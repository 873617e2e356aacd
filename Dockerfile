# docker build -t bids/lesionsim .                      with FSL and FreeSurfer
# docker build -t bids/lesionsim:slim --target slim .   without them
# docs/clusters.md lists the build arguments and each bundled tool's terms.

# Debian 12 or an image built on it, and any image that has /bin/micromamba.
ARG BASE_IMAGE=debian:12.11-slim
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2.3.2

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM ${BASE_IMAGE} AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates "elastix=5.0.1-*" python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

FROM system AS niftyreg
COPY --from=micromamba /bin/micromamba /usr/local/bin/
RUN micromamba create -y --always-copy -p /opt/niftyreg -c conda-forge niftyreg=1.5.69.6 \
    && rm -r /opt/niftyreg/include /opt/niftyreg/lib/*.a

# A stage of its own, so that other edits to pyproject.toml leave the libraries' layer cached.
FROM system AS requirements
COPY pyproject.toml /
RUN python3 -c "import tomllib; \
print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    > /requirements.txt

FROM system AS libraries
COPY --from=niftyreg /opt/niftyreg /opt/niftyreg
COPY --from=requirements /requirements.txt /opt/lesionsim/
COPY constraints.txt /opt/lesionsim/
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir \
        -r /opt/lesionsim/requirements.txt -c /opt/lesionsim/constraints.txt

FROM libraries AS slim
# Apptainer mounts the caller's home and passes their variables on: neither may reach Python.
# `docker run --user` gives a user no name, and FSL's fsl_sub dies without one.
ENV PATH=/opt/venv/bin:/opt/niftyreg/bin:$PATH \
    PYTHONNOUSERSITE=1 \
    PYTHONPATH= \
    LANG=C.UTF-8 \
    USER=lesionsim \
    LESIONSIM_CONTAINER=1 \
    LESIONSIM_ATLAS_DIR=/opt/data/atlases
COPY . /opt/lesionsim/
ARG DATA_MIRROR
RUN pip install --no-cache-dir --no-deps /opt/lesionsim \
    && (cd /opt/lesionsim && rm -r bids_lesionsim build ./*.egg-info) \
    && lesionsim fetch /opt/data --only atlases ${DATA_MIRROR:+--mirror "$DATA_MIRROR"} \
    && chmod -R a+rX /opt/lesionsim /opt/data
# Prepares the atlases and trains the corrector, so that no run has to.
ENV LESIONSIM_PREPARED_DIR=/opt/data/prepared
RUN NUMBA_CACHE_DIR=/tmp/numba OPENBLAS_NUM_THREADS=1 \
        python -m bids_lesionsim.cli.prepare_atlases "$LESIONSIM_PREPARED_DIR" \
    && chmod -R a+rX "$LESIONSIM_PREPARED_DIR" \
    && rm -rf /tmp/*
# Each image ends by checking, as a user with no account, that its programs can start.
RUN setpriv --reuid 4321 --regid 4321 --clear-groups \
        lesionsim doctor --require fusion niftyreg vote \
    && rm -rf /tmp/*
ENTRYPOINT ["/opt/venv/bin/python", "/opt/lesionsim/run.py"]

FROM system AS fsl
COPY --from=micromamba /bin/micromamba /usr/local/bin/
RUN micromamba create -y --always-copy -p /opt/fsl \
        -c https://fsl.fmrib.ox.ac.uk/fsldownloads/fslconda/public -c conda-forge \
        fsl-avwutils=2209.3 fsl-base=2508.1 fsl-bet2=2111.8 fsl-fast4=2111.3 fsl-flirt=2111.4 \
        fsl-sub=2.10.0 fsl-first=2203.1 fsl-data_first_models_336_bin=2006.0 \
        fsl-data_standard=2208.0 fsl-misc_scripts=2111

FROM system AS freesurfer
RUN apt-get update && apt-get install -y --no-install-recommends curl
RUN curl -fsSL --retry 5 -o /freesurfer.tar.gz \
        https://surfer.nmr.mgh.harvard.edu/pub/dist/freesurfer/7.4.1/freesurfer-linux-ubuntu22_amd64-7.4.1.tar.gz \
    && tar -xzf /freesurfer.tar.gz --no-same-owner -C /opt \
        --exclude=freesurfer/subjects/bert --exclude=freesurfer/trctrain \
    && rm /freesurfer.tar.gz

FROM slim AS full
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bc dc libgomp1 libquadmath0 libxmu6 libxt6 perl procps tcsh \
    && rm -rf /var/lib/apt/lists/*
COPY --from=fsl /opt/fsl /opt/fsl
COPY --from=freesurfer /opt/freesurfer /opt/freesurfer
# FSL goes last on PATH, as it brings a Python of its own.
ENV PATH=$PATH:/opt/freesurfer/bin:/opt/freesurfer/mni/bin:/opt/fsl/bin \
    FSLDIR=/opt/fsl \
    FSLOUTPUTTYPE=NIFTI_GZ \
    FREESURFER_HOME=/opt/freesurfer \
    FREESURFER=/opt/freesurfer \
    SUBJECTS_DIR=/opt/freesurfer/subjects \
    OS=Linux \
    FS_OVERRIDE=0 \
    FIX_VERTEX_AREA= \
    FSF_OUTPUT_FORMAT=nii.gz \
    MNI_DIR=/opt/freesurfer/mni \
    MINC_BIN_DIR=/opt/freesurfer/mni/bin \
    MINC_LIB_DIR=/opt/freesurfer/mni/lib \
    MNI_DATAPATH=/opt/freesurfer/mni/data \
    PERL5LIB=/opt/freesurfer/mni/share/perl5 \
    MNI_PERL5LIB=/opt/freesurfer/mni/share/perl5
# The image holds no FreeSurfer licence, and the check takes any file for one.
RUN setpriv --reuid 4321 --regid 4321 --clear-groups \
        lesionsim doctor --require fusion niftyreg vote bet fast first freesurfer samseg synthseg \
            --fs-license-file /opt/lesionsim/version \
    && rm -rf /tmp/*
