"""Writes the nine standard benchmark models, 540 MB in all: python standard.py OUT_DIR [NAME...]"""
import os

from cases import fit_statistics, randomise, seeded, serving, training, write_all, write_case

import keras
import numpy as np
import tensorflow as tf
from keras import applications, layers as L


def images(rng, n, size=224):
    """Noise at several scales in [0, 1]: unlike white noise, pooling does not flatten it."""
    x = sum(
        tf.image.resize(rng.normal(size=(n, s, s, 3)).astype('f4'), (size, size)).numpy()
        for s in (2, 7, 28, size)
    )
    return np.clip(0.5 + 0.16 * x, 0, 1).astype('f4')


def image_classifier(build, scale, offset, branch_ends):
    def make(rng):
        model = build(weights=None, input_shape=(224, 224, 3), classifier_activation=None)
        randomise(model, rng)
        head = [layer for layer in model.layers if hasattr(layer, 'kernel')][-1].kernel
        head.assign(rng.normal(0, 4 / np.sqrt(head.shape[0]), head.shape).astype('f4'))
        for layer in model.layers:
            if isinstance(layer, L.Dropout):
                layer.rate = 0.0
            if isinstance(layer, L.BatchNormalization):
                # As in a trained net, residual branches are small; otherwise rounding errors explode.
                if layer.name.endswith(branch_ends):
                    layer.gamma.assign(layer.gamma * 0.3)
                else:
                    layer.beta.assign(layer.beta + 0.5)
        fit_statistics(model, images(rng, 8) * scale + offset)
        return serving(model, {'image': images(rng, 1) * scale + offset}, 'logits')

    return make


class Positions(L.Layer):
    def build(self, shape):
        self.table = self.add_weight((512, shape[-1]), 'random_normal', name='table')

    def call(self, x):
        return x + self.table[: x.shape[1]]


def bert_mini(rng):
    ids, mask = keras.Input((128,), dtype='int32'), keras.Input((128,), dtype='int32')
    x = L.Embedding(30522, 384, embeddings_initializer='random_normal')(ids)
    x = L.LayerNormalization(epsilon=1e-12)(Positions()(x))
    visible = keras.ops.cast(keras.ops.expand_dims(mask, 1), 'bool')
    for _ in range(6):
        attended = L.MultiHeadAttention(12, 32, kernel_initializer=keras.initializers.RandomNormal(0, 0.05))(
            x, x, attention_mask=visible
        )
        x = L.LayerNormalization(epsilon=1e-12)(x + attended)
        x = L.LayerNormalization(epsilon=1e-12)(x + L.Dense(384)(L.Dense(1536, 'gelu')(x)))
    model = keras.Model([ids, mask], x)
    randomise(model, rng)
    inputs = {
        'input_ids': rng.integers(0, 30522, (1, 128)).astype('i4'),
        'attention_mask': (np.arange(128) < 120)[None].astype('i4'),
    }
    return serving(model, inputs, 'last_hidden_state')


def lstm(rng):
    model = keras.Sequential([keras.Input((100, 128)), L.LSTM(256, return_sequences=True), L.LSTM(256)])
    randomise(model, rng)
    return serving(model, {'x': rng.normal(size=(1, 100, 128)).astype('f4')}, 'state')


def tabular_mlp(rng):
    model = keras.Sequential([keras.Input((64,)), L.Dense(256, 'relu'), L.Dense(256, 'relu'), L.Dense(1)])
    randomise(model, rng)
    return serving(model, {'x': rng.normal(size=(1, 64)).astype('f4')}, 'score')


def recommender(rng):
    user, item = keras.Input((), dtype='int64'), keras.Input((), dtype='int64')
    history, dense = keras.Input((20,), dtype='int64'), keras.Input((13,))
    users, items = (
        L.Embedding(n, 64, embeddings_initializer=keras.initializers.RandomNormal(0, 0.5)) for n in (100000, 50000)
    )
    u, i = users(user), items(item)
    x = L.Concatenate()([u, i, u * i, L.GlobalAveragePooling1D()(items(history)), dense])
    for units in (512, 256, 128):
        x = L.Dense(units, 'relu')(x)
    model = keras.Model([user, item, history, dense], L.Dense(1)(x))
    randomise(model, rng)
    inputs = {
        'user': rng.integers(0, 100000, 256),
        'item': rng.integers(0, 50000, 256),
        'history': rng.integers(0, 50000, (256, 20)),
        'dense': rng.normal(size=(256, 13)).astype('f4'),
    }
    return serving(model, inputs, 'score')


def train_mlp(rng):
    model = keras.Sequential([keras.Input((784,)), L.Dense(512, 'relu'), L.Dense(256, 'relu'), L.Dense(10)])
    return training(model, rng, (784,), 128)


def train_cnn(rng):
    model = keras.Sequential([
        keras.Input((28, 28, 1)),
        L.Conv2D(32, 3, activation='relu'),
        L.MaxPooling2D(),
        L.Conv2D(64, 3, activation='relu'),
        L.MaxPooling2D(),
        L.Flatten(),
        L.Dense(10),
    ])
    return training(model, rng, (28, 28, 1), 64)


# Each has its builder, and its absolute tolerance.
MODELS = {
    'mobilenet_v2': (image_classifier(applications.MobileNetV2, 2, -1, 'project_BN'), 1e-3),
    'resnet50': (image_classifier(applications.ResNet50, 255, -128, '_3_bn'), 1e-3),
    'efficientnet_b0': (image_classifier(applications.EfficientNetB0, 255, 0, 'project_bn'), 1e-3),
    'bert_mini': (bert_mini, 1e-4),
    'lstm': (lstm, 1e-5),
    'tabular_mlp': (tabular_mlp, 1e-5),
    'recommender': (recommender, 1e-5),
    'train_mlp': (train_mlp, 2e-3),
    'train_cnn': (train_cnn, 2e-3),
}


def write(out_dir, name):
    make, atol = MODELS[name]
    write_case(os.path.join(out_dir, name), *make(seeded()), atol)


write_all(MODELS, write)
