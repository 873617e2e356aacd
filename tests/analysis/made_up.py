"""Seeded, synthetic `Results` of any design, with effects of known size."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_lesionsim.analysis.metrics import COLUMNS
from bids_lesionsim.analysis.results import Results, StudyProvenance
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.derivatives.layout import OutputFolder
from bids_lesionsim.model.cases import HEALTHY, Case
from bids_lesionsim.model.settings import Settings

NAMES = [structure.name for structure in PAPER_STRUCTURES]
VOLUMES_MM3 = np.repeat([8000.0, 3500, 5000, 1600, 3800, 1100, 500, 19000], 2)[:15]
DICE = np.repeat([91.0, 87, 90, 86, 85, 79, 77, 93], 2)[:15]
# The volume change for each ml of lesions, for a method whose sensitivity is 1.
PCT_PER_ML = np.repeat([-0.05, 0.25, 0.03, 0.0, -0.04, 0.0, 0.1, 0.0], 2)[:15]
SIGHT = 0.85
VERSIONS = {"fusion": {"fusion": "2"}, "first": {"run_first_all": "FSL 6.0.7"}}
LESION_COLUMNS = [
    *("host", "case", "donor", "lesion", "type", "status", "reason"),
    *("donor_volume_mm3", "placed_volume_mm3", "donor_contrast", "placed_contrast"),
    *("donor_x_mm", "donor_y_mm", "donor_z_mm", "x_mm", "y_mm", "z_mm"),
]


def made_up_results(
    *,
    n_people=6,
    n_rescans=0,
    n_donors=6,
    doses_ml=(),
    methods=("fusion", "fusion+mask", "first"),
    sensitivity=None,
    databases=("healthy",),
    controls=("noise", "sham", "atrophy"),
    sees=None,
    placed_share=1.0,
    manual_labels=True,
    failure_rate=0.0,
    always_failing=(),
    folder=Path("out"),
    seed=0,
):
    """`sensitivity` scales PCT_PER_ML by method: by default 1, 2, ... and a fifth for a remedy.

    `sees` is the share of any change that a segmenter measures, if it is not 0.85. `placed_share`
    is of the drawn volume, and NaN in a folder of release 0.2.0.
    """
    random = np.random.default_rng(seed)
    cases, skipped = _cases(n_people, n_rescans, n_donors, doses_ml, databases, controls, random)
    cases["drawn_ml"] = cases.load_ml / placed_share
    segmenters = list(dict.fromkeys(method.split("+")[0] for method in methods))
    tables = {}
    for method in dict.fromkeys([*segmenters, *methods]):
        segmenter = method.split("+")[0]
        usual = (segmenters.index(segmenter) + 1) * (1 if method == segmenter else 0.2)
        strength = (sensitivity or {}).get(method, usual)
        sight = (sees or {}).get(segmenter, SIGHT)
        table = _metrics(cases, strength, sight, segmenters.index(segmenter), seed, random)
        failed = random.random(len(cases)) < failure_rate * (cases.kind != "healthy").to_numpy()
        failed = np.repeat(failed | (method in always_failing), len(NAMES))
        table.loc[failed, list(COLUMNS)] = np.nan
        table.loc[failed, "status"] = "failed"
        if method != segmenter:
            shared = np.repeat(cases.donor.isna().to_numpy(), len(NAMES))
            table.loc[shared] = tables[segmenter].loc[shared]
        tables[method] = table
    columns = ["host", "case", "method", "structure", "status", *COLUMNS]
    chosen = [tables[method].assign(method=method)[columns] for method in methods]
    metrics = pd.concat(chosen, ignore_index=True) if chosen else pd.DataFrame(columns=columns)
    if not manual_labels:
        metrics[["dice", "delta_dice", "false_positive_dice", "false_negative_dice"]] = np.nan
    failures = metrics.loc[metrics.status != "ok", ["host", "case", "method", "status"]]
    return Results(
        cases=cases,
        metrics=metrics,
        lesions=_lesions(cases, random),
        skipped=skipped,
        failures=failures.drop_duplicates().assign(message="exit status 1", log="logs/task.log"),
        fills=_fills(cases, methods, random),
        locations={host: (OutputFolder(folder), host) for host in cases.host.unique()},
        provenance=StudyProvenance(
            version="0.0",
            settings=Settings(),
            simulation_versions={"graft": "1"},
            method_versions={method: VERSIONS.get(method.split("+")[0], {}) for method in methods},
            dataset_names=tuple(databases),
            n_atlases=15,
            atlas_people=frozenset([15]),
            synthetic=True,
        ),
    )


def with_structures(results, structures):
    """The same study, in which `structures` have the figures of the first of the paper's."""
    names = dict(zip(NAMES, [each.name for each in structures], strict=False))
    metrics = results.metrics.assign(structure=results.metrics.structure.map(names))
    return replace(results, metrics=metrics.dropna(subset="structure"), structures=structures)


def _cases(n_people, n_rescans, n_donors, doses_ml, databases, controls, random):
    loads_ml = {f"p{i + 1:02}": load for i, load in enumerate(np.geomspace(3, 40, n_donors))}
    plan = [HEALTHY, *[Case("noise", repeat=1)] * ("noise" in controls)]
    plan += [Case("resampled"), Case("atrophy")] * ("atrophy" in controls)
    for donor in loads_ml:
        plan += [Case("lesion", donor, dose) for dose in (None, *doses_ml)]
        plan += [Case("sham", donor)] * ("sham" in controls)
    rows, skipped = [], []
    for person, session in [(i, 1) for i in range(n_people)] + [(i, 2) for i in range(n_rescans)]:
        host, database = f"sub-{person + 1:02}_ses-{session}", databases[person % len(databases)]
        whole_ml = {donor: load * random.uniform(0.85, 1) for donor, load in loads_ml.items()}
        for case in plan:
            named = {"host": host, "case": case.label, "donor": case.donor, "dose_ml": case.dose_ml}
            if case.dose_ml and case.dose_ml > loads_ml[case.donor]:
                skipped.append({**named, "reason": "the donor has too little lesion"})
                continue
            load_ml = case.dose_ml or whole_ml.get(case.donor, 0.0)
            rows.append(
                {
                    **named,
                    "dataset": database,
                    "database": database,
                    "person": f"{person + 1:02}",
                    "kind": case.kind,
                    "load_ml": load_ml,
                    "n_lesions": int(np.ceil(2 * np.sqrt(load_ml))),
                    "t1w": f"{host}_desc-{case.label}_T1w.nii.gz",
                    "mask": case.donor and f"{host}_label-L_desc-{case.label}_mask.nii.gz",
                    "shape": "256 x 256 x 256",
                    "voxel_mm": "1 x 1 x 1",
                    "age": 20.0 + 3 * person,
                    "scanner": "Siemens (1.5 T)",
                    "donor_dataset": case.donor and "ms",
                    "donor_person": case.donor,
                    "donor_shape": case.donor and "182 x 218 x 182",
                    "donor_voxel_mm": case.donor and "1 x 1 x 1",
                }
            )
    return (
        pd.DataFrame(rows).astype({"dose_ml": float}),
        pd.DataFrame(skipped, columns=["host", "case", "donor", "dose_ml", "reason"]),
    )


def _metrics(cases, strength, sight, segmenter_number, seed, random):
    anatomy = np.random.default_rng([seed, 1])  # the same for every method

    def effect(column):
        codes, levels = pd.factorize(cases[column], use_na_sentinel=False)
        return anatomy.normal(size=(len(levels), len(NAMES)))[codes]

    def where(*kinds):
        return cases.kind.isin(kinds).to_numpy()[:, None]

    load_ml = cases.load_ml.to_numpy()[:, None]
    person, donor = effect("person"), effect("donor")
    distance_mm = np.maximum(14 + 5 * effect("donor") + effect("host") - 3 * load_ml**0.5, 0)
    distance_mm = np.where(where("lesion", "sham"), distance_mm, np.nan)
    jitter = random.normal(size=(2, len(cases), len(NAMES))) * ~where("healthy")
    jitter *= np.where(where("noise"), 0.15, 0.25)
    bias = where("lesion") * strength * PCT_PER_ML * load_ml * (1 + 0.2 * person + 0.2 * donor)
    true_pct = np.where(where("atrophy"), -5.0, 0 * bias)
    change_pct = (bias + jitter[0] + SIGHT * true_pct) * sight / SIGHT
    healthy_mm3 = VOLUMES_MM3 * (1 + 0.08 * effect("person") + 0.007 * effect("host"))
    delta_dice = 0.5 * jitter[1] - 0.2 * np.abs(bias)
    dice = DICE - 3 * segmenter_number + 1.5 * effect("host") + delta_dice
    values = {
        "dice": dice,
        "delta_dice": delta_dice,
        "false_positive_dice": 100 - dice,
        "false_negative_dice": 100 - dice,
        "volume_mm3": healthy_mm3 * (1 + change_pct / 100),
        "delta_volume_mm3": healthy_mm3 * change_pct / 100,
        "delta_volume_pct": change_pct,
        "true_delta_volume_pct": true_pct,
        "agreement_dice": 100 - np.abs(change_pct),
        "surface_distance_mm": 0.03 * np.abs(change_pct),
        "lesion_overlap_mm3": np.where(distance_mm == 0, 20.0, 0 * distance_mm),
        "overlaid": np.where(distance_mm == 0, 1.0, 0 * distance_mm),
        "lesion_distance_mm": distance_mm,
    }
    table = cases[["host", "case"]].merge(pd.DataFrame({"structure": NAMES}), how="cross")
    return table.assign(status="ok", **{name: values[name].ravel() for name in COLUMNS})


def _lesions(cases, random):
    rows = []
    for case in cases[cases.kind == "lesion"].itertuples():
        placed_mm3 = 1000 * case.load_ml / case.n_lesions
        for number in range(1, case.n_lesions + 2):
            fate = ("placed", None, 1.1 * placed_mm3, placed_mm3, 0.7, random.normal(0.7, 0.02))
            if number > case.n_lesions:
                fate = ("dropped", "too small", 12.0, 0.0, 0.8, np.nan)
            centre_mm = random.normal([0, -15, 20], [20, 25, 10])
            rows.append((case.host, case.case, case.donor, number, "WM", *fate, *[*centre_mm] * 2))
    return pd.DataFrame(rows, columns=LESION_COLUMNS)


def _fills(cases, methods, random):
    remedies = {method.partition("+")[2] for method in methods if "fill" in method}
    rows = [
        (case.host, case.case, remedy, (8 if "wmfill" in remedy else 4) * random.uniform(0.9, 1.1))
        for case in cases[cases.kind == "lesion"].itertuples()
        for remedy in sorted(remedies)
    ]
    return pd.DataFrame(rows, columns=["host", "case", "remedy", "error_pct"])
