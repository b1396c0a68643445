"""Writes models whose batch size and sequence length are both free: python flexible.py OUT_DIR [NAME...]"""
import os

from cases import randomise, seeded, serving, write_all, write_case

import keras
from keras import layers as L

FEATURES = 64
RECORDED_SHAPES = ((1, 50), (3, 17), (8, 101))


def transformer(x):
    x = L.Dense(192)(x)
    for _ in range(4):
        x = L.LayerNormalization()(x + L.MultiHeadAttention(6, 32)(x, x))
        x = L.LayerNormalization()(x + L.Dense(192)(L.Dense(768, 'gelu')(x)))
    return L.GlobalAveragePooling1D()(x)


def lstm(x):
    return L.LSTM(128)(L.LSTM(128, return_sequences=True)(x))


def text_cnn(x):
    branches = [L.GlobalMaxPooling1D()(L.Conv1D(128, size, padding='same', activation='relu')(x)) for size in (3, 4, 5)]
    return L.Concatenate()(branches)


def pooled_mlp(x):
    return L.Dense(256, 'relu')(L.Dense(256, 'relu')(L.GlobalAveragePooling1D()(x)))


MODELS = {build.__name__: build for build in (transformer, lstm, text_cnn, pooled_mlp)}


def write(out_dir, name):
    rng = seeded()
    x = keras.Input((None, FEATURES))
    model = keras.Model(x, L.Dense(10)(MODELS[name](x)))
    randomise(model, rng)
    calls = [('serving_default', {'x': rng.normal(size=(*shape, FEATURES)).astype('f4')}) for shape in RECORDED_SHAPES]
    save, _ = serving(model, calls[0][1], 'y')
    write_case(os.path.join(out_dir, name), save, calls, atol=1e-4)


write_all(MODELS, write)
