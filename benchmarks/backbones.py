"""Compare backbones on two folders of photographs, each with a folder a class.

    python benchmarks/backbones.py SOURCE TARGET [BACKBONE]...

Accuracy is that of the nearest source image by cosine, without adaptation, averaged over both directions.
"""

import time

import numpy as np
from harness import run, timed
from sklearn.metrics.pairwise import cosine_similarity
from tabulate import tabulate

from unshift.io.images import DEFAULT_BACKBONE, embed_images

CANDIDATES = [DEFAULT_BACKBONE, "microsoft/resnet-50", "google/vit-base-patch16-224"]


def accuracies(source, target, draws=200):
    """Return the accuracy with every source image, and its mean with one random image a class."""
    similarity = cosine_similarity(target.X, source.X)
    rng = np.random.default_rng(0)

    def accuracy(rows):
        return 100 * np.mean(source.y[rows][similarity[:, rows].argmax(axis=1)] == target.y)

    members = [np.flatnonzero(source.y == name) for name in np.unique(source.y)]
    one_each = [accuracy([rng.choice(rows) for rows in members]) for _ in range(draws)]
    return accuracy(slice(None)), np.mean(one_each)


def main(source_folder, target_folder, *backbones):
    rows = []
    for backbone in backbones or CANDIDATES:
        source = embed_images(source_folder, backbone, device="cpu")  # also loads the model
        target, seconds = timed(embed_images, target_folder, backbone, device="cpu", clock=time.process_time)
        scores = np.mean([accuracies(source, target), accuracies(target, source)], axis=0)
        rows.append([backbone, source.X.shape[1], *scores, len(target.X) / seconds])
    headers = ["Backbone", "Features", "Accuracy", "With one image a class", "Images a CPU second"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    run(main)
