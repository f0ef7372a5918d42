"""One timed job in a process of its own: ours, or the usual way with OpenSlide and Keras.

`benchmarks.classifiers` starts these. Each prints its images a second once it is warm.
"""

import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

import classifiers

BATCH, SIZE, TIMED_STEPS = 32, 256, 2


def keras_slide(model_folder: str, slide_path: str, scores_path: str) -> float:
    """OpenSlide and `model.predict`, on the tiles of a score table, so it seeks no tissue."""
    import openslide
    import pandas as pd

    from classifiers.images.samples import oriented, squared
    from classifiers.networks.backend import keras

    model, ours = classifiers.load_model(model_folder), pd.read_csv(scores_path)
    encoder, slide = model.keras_encoder(), openslide.OpenSlide(slide_path)
    views, size = model.card.views, model.card.preprocessing.size

    class Tiles(keras.utils.PyDataset):
        def __len__(self):
            return -(-len(ours) * views // BATCH)

        def __getitem__(self, batch):
            rows = ours[batch * BATCH // views : (batch + 1) * BATCH // views].itertuples()
            regions = (slide.read_region((r.x, r.y), 0, (r.extent, r.extent)) for r in rows)
            tiles = (squared(np.asarray(region.convert("RGB")), size) for region in regions)
            return np.stack([oriented(tile, way) for tile in tiles for way in range(views)])

    ends = []
    clock = keras.callbacks.Callback()
    clock.on_predict_batch_end = lambda batch, logs: ends.append(time.perf_counter())
    features = encoder.predict(Tiles(), verbose=0, callbacks=[clock])
    exact = model.head.probabilities(features.reshape(len(ours), views, -1).mean(axis=1))
    print(np.mean(np.abs(exact - ours.filter(like="score_").to_numpy()) <= 0.03))
    # The last batch is short, and compiles again.
    return (len(ends) - 2) * BATCH / views / (ends[-2] - ends[0])


def keras_ridge(model_folder: str, cases_path: str) -> float:
    """Keras's features from the model's encoder, and scikit-learn's kernel ridge in five folds.

    It neither chooses a ridge nor calibrates, and writes no report.
    """
    import pandas as pd
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import Normalizer, StandardScaler

    from classifiers.images.samples import read_image

    model, cases = classifiers.load_model(model_folder), pd.read_csv(cases_path)
    size, start = model.card.preprocessing.size, time.perf_counter()
    images = np.stack([read_image(Path(cases_path).parent / name, size) for name in cases["image"]])
    features = model.keras_encoder().predict(images, BATCH, verbose=0)
    ridge = make_pipeline(
        StandardScaler(), Normalizer(), KernelRidge(0.01, kernel="rbf", gamma=0.5)
    )
    targets = pd.get_dummies(cases["label"], dtype=float)
    cross_val_predict(ridge, features, targets, groups=cases["slide"], cv=GroupKFold(5))
    return len(cases) / (time.perf_counter() - start)


def our_slide(model_folder: str, small_slide: str, slide_path: str) -> float:
    """`classifiers.predict` with every output, after a first call has compiled the model."""
    with tempfile.TemporaryDirectory() as output:
        classifiers.predict(model_folder, small_slide, output)
        start = time.perf_counter()
        return classifiers.predict(model_folder, slide_path, output).cases / (
            time.perf_counter() - start
        )


def keras_training(cases_path: str, network: str) -> float:
    """Float32 `fit` of `keras.applications`, with the paper's augmentation as Keras layers."""
    from classifiers.networks.backend import keras

    layers = keras.layers
    images = keras.utils.image_dataset_from_directory(
        Path(cases_path).parent, batch_size=BATCH, image_size=(SIZE, SIZE), verbose=False
    )
    kind = {"vgg16": keras.applications.VGG16, "resnet50": keras.applications.ResNet50}[network]
    model = keras.Sequential(
        [
            keras.Input((SIZE, SIZE, 3)),
            layers.RandomFlip(),
            layers.RandomRotation(18 / 360, fill_mode="reflect"),
            layers.RandomTranslation(0.3, 0.3, fill_mode="reflect"),
            layers.Rescaling(1 / 255),
            kind(include_top=False, weights=None, input_shape=(SIZE, SIZE, 3), pooling="avg"),
            layers.Dense(3, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.SGD(0.01, 0.9), "sparse_categorical_crossentropy")
    ends = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
    )
    model.fit(images.take(TIMED_STEPS + 1), verbose=0, callbacks=[clock], shuffle=False)
    return TIMED_STEPS * BATCH / (ends[-1] - ends[0])


def our_training(cases_path: str, network: str, optimizer: str) -> float:
    """The steps of the `paper` recipe, with their reading and augmentation."""
    from classifiers.data.dataset import load_dataset
    from classifiers.data.splits import plan_splits
    from classifiers.learners.fine_tuning import FineTuner, _Trainee
    from classifiers.learners.pretrained import starting_encoder

    recipe = classifiers.load_recipe("paper").changed(
        network={"model": network}, training={"optimizer": optimizer}
    )
    dataset = load_dataset(cases_path, recipe.split)
    learner = FineTuner(dataset, recipe, starting_encoder(recipe.network, 0), 0, Path())
    model, ends = _Trainee(learner).model, []
    batches = learner._batches(plan_splits(dataset, recipe.split, 0)[0], 0, steps=20)
    for batch in islice(batches, TIMED_STEPS + 1):
        model.train_on_batch(*batch)
        ends.append(time.perf_counter())
    return TIMED_STEPS * BATCH / (ends[-1] - ends[0])


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
