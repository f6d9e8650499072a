"""Shape, intensity and texture features of the regions of a mask: IBSI's definitions under PyRadiomics' names."""

from forecog.radiomics.extract import extract_features
from forecog.radiomics.images import load_image
from forecog.radiomics.names import CLASSES, feature_names

__all__ = ["CLASSES", "extract_features", "feature_names", "load_image"]
