"""Elastix's parameters for an affine stage and a B-spline one: as published, and a quicker set."""

from collections.abc import Mapping
from typing import Literal

ParameterSet = Literal["quick", "par0009"]
Parameters = Mapping[str, str | float | tuple[float, ...]]

_MODEL: Parameters = {
    "Registration": "MultiResolutionRegistration",
    "Metric": "AdvancedMattesMutualInformation",
    "FixedImagePyramid": "FixedRecursiveImagePyramid",
    "MovingImagePyramid": "MovingRecursiveImagePyramid",
    "FinalBSplineInterpolationOrder": 0,  # or it prepares a result image that is never written
    "HowToCombineTransforms": "Compose",
    "UseDirectionCosines": "true",
    "WriteResultImage": "false",
}
_AFFINE: Parameters = {
    **_MODEL,
    "Transform": "AffineTransform",
    # Par0009 leaves this off, since its scans were aligned beforehand.
    "AutomaticTransformInitialization": "true",
    "AutomaticTransformInitializationMethod": "CenterOfGravity",
}
# Par0009 spells this FinalGridSpacing, which Elastix 5 ignores.
_SPLINES: Parameters = {**_MODEL, "Transform": "BSplineTransform", "FinalGridSpacingInVoxels": 8}

_PUBLISHED: Parameters = {
    "NumberOfResolutions": 3,
    "NumberOfHistogramBins": (16, 32, 32),
    "ImageSampler": "Random",
    "Interpolator": "BSplineInterpolator",
    "BSplineInterpolationOrder": 2,
}
# Artaechevarría et al. (2009), as the Elastix model zoo has it.
PAR0009: list[Parameters] = [
    {
        **_AFFINE,
        **_PUBLISHED,
        "Optimizer": "RegularStepGradientDescent",
        "Scales": 50000,
        "NumberOfSpatialSamples": (30000, 80000, 100000),
        "MaximumNumberOfIterations": 100,
        "MaximumStepLength": (4, 2, 2),
        "MinimumStepLength": (0.5, 0.05, 0.05),
        "MinimumGradientMagnitude": 1e-8,
    },
    {
        **_SPLINES,
        **_PUBLISHED,
        "Optimizer": "QuasiNewtonLBFGS",
        "NumberOfSpatialSamples": (20000, 30000, 80000),
        "NewSamplesEveryIteration": "true",
        "MaximumNumberOfIterations": (100, 75, 25),
        "StepLength": (2, 1, 5),
        "LineSearchValueTolerance": (1e-3, 1e-4, 1e-4),
        "LineSearchGradientTolerance": 0.7,
        "GradientMagnitudeTolerance": (1e-5, 1e-6, 1e-6),
        "LBFGSUpdateAccuracy": (10, 20, 40),
        "StopIfWolfeNotSatisfied": "true",
    },
]

_STOCHASTIC: Parameters = {
    "NumberOfHistogramBins": 32,
    "Optimizer": "AdaptiveStochasticGradientDescent",
    "ImageSampler": "RandomCoordinate",
    "NumberOfSpatialSamples": 2048,
    "NewSamplesEveryIteration": "true",
    "Interpolator": "LinearInterpolator",
}
# Each stage, with the voxel sizes of its levels in mm.
QUICK: list[tuple[Parameters, tuple[int, ...]]] = [
    (
        {
            **_AFFINE,
            **_STOCHASTIC,
            "AutomaticScalesEstimation": "true",
            "MaximumNumberOfIterations": 200,
        },
        (8, 4),
    ),
    (
        {
            **_SPLINES,
            **_STOCHASTIC,
            "MaximumNumberOfIterations": 300,
            # By default, choosing the step size takes longer than the fit itself.
            "NumberOfJacobianMeasurements": 2000,
        },
        (4, 2, 1),
    ),
]
