"""The built-in segmenter: multi-atlas registration and joint label fusion."""

from bids_lesionsim.segmenters.fusion.segmenter import Fusion

__all__ = ["Fusion"]
