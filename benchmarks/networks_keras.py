"""KTMnet in Keras, layer by layer as its paper draws it, trained by `Model.fit`."""

from __future__ import annotations

import keras
import numpy as np
from keras import layers, ops

from benchmarks.networks_inputs import KtmData
from forecog.learners import Forecast
from forecog.tasks import Examples


class Gaussian(layers.Layer):
    def build(self, shape: tuple[int, ...]) -> None:
        self.centres = self.add_weight(shape=(shape[-1], 100), initializer=keras.initializers.RandomNormal(stddev=1))
        self.gamma = self.add_weight(shape=(), initializer="ones", trainable=False)

    def squared_distances(self, x):
        return ops.sum(x**2, 1, keepdims=True) - 2 * ops.matmul(x, self.centres) + ops.sum(self.centres**2, 0)

    def call(self, x):
        return ops.exp(-self.gamma * self.squared_distances(x))


def build(data: KtmData) -> keras.Model:
    inputs = [keras.Input(block.shape[1:]) for block in data.training]
    fused = layers.concatenate([layers.Dense(x.shape[1])(layers.Dense(2 * x.shape[1])(x)) for x in inputs])
    gaussian = Gaussian()
    maps = layers.Reshape((10, 10, 1))(gaussian(fused))
    distances = ops.sqrt(gaussian.squared_distances(keras.Model(inputs, fused)(data.training)))
    gaussian.gamma.assign(0.5 / ops.mean(distances) ** 2)
    tensor = layers.concatenate([layers.Conv2DTranspose(10, 3, padding="same", dilation_rate=d)(maps) for d in (1, 2)])
    features = layers.Flatten()(layers.Dropout(0.1)(layers.Conv2D(64, 3, activation="relu")(tensor)))

    def head(activation: str, bias: np.ndarray):
        start, penalty = keras.initializers.Constant(bias), keras.regularizers.L1(0.01)
        return layers.Dense(len(bias), activation, bias_initializer=start, kernel_regularizer=penalty)(features)

    return keras.Model(
        inputs, [head("relu", np.nanmean(data.scores, 0)), head("softmax", np.log(data.classes.mean(0)))]
    )


def squared_error(truth, forecast):
    measured = ops.logical_not(ops.isnan(truth))
    return ops.sum(ops.where(measured, ops.nan_to_num(truth) - forecast, 0) ** 2) / ops.sum(
        ops.cast(measured, "float32")
    )


def cross_entropy(truth, chances):
    """TensorFlow's own gradient assumes that every row has a label."""
    labelled = ops.sum(truth, 1)
    return ops.sum(labelled * keras.losses.categorical_crossentropy(truth, chances)) / ops.maximum(ops.sum(labelled), 1)


def ktmnet(training: Examples, held_out: Examples, seed: int, epochs: int, horizons: np.ndarray) -> Forecast:
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    data = KtmData.prepare(training, held_out, seed)
    model = build(data)
    model.compile(keras.optimizers.Adam(1e-3), loss=[squared_error, cross_entropy], loss_weights=[1, 75])

    def rows(chosen: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return [block[chosen] for block in data.training], [data.scores[chosen], data.classes[chosen]]

    keep_best = keras.callbacks.EarlyStopping(patience=epochs, restore_best_weights=True)
    model.fit(*rows(~data.validating), 150, epochs, 0, [keep_best], validation_data=rows(data.validating))
    scores, classes = model(data.held_out)
    return Forecast(horizons, classes=classes.numpy(), scores={"mmse": scores.numpy().clip(0, 30)})
