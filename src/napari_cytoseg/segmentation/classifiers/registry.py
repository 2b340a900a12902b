"""The classifiers, by the names that the settings use."""

from napari_cytoseg.segmentation.classifiers.base import Classifier
from napari_cytoseg.segmentation.classifiers.bayes import Bayes
from napari_cytoseg.segmentation.classifiers.knn import NearestNeighbors
from napari_cytoseg.segmentation.classifiers.network import Network
from napari_cytoseg.segmentation.classifiers.svm import SupportVectors

CLASSIFIERS: dict[str, type[Classifier]] = {
    "network": Network,
    "bayes": Bayes,
    "knn": NearestNeighbors,
    "svm": SupportVectors,
}
