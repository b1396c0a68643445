"""Writes networks with signal, image, sparse and ranking ops, other number formats, and training steps with noise or loops.

python varied.py OUT_DIR [NAME...]
"""
import os

from cases import randomise, seeded, serving, training, write_all, write_case

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L

MODELS = {}


def network(*shape, batch=8):
    """Registers a function from an input of this shape to the output. One whose name says so is trained."""
    return lambda build: MODELS.setdefault(build.__name__, (shape, batch, build))


def applied(function, x, shape=None):
    return L.Lambda(function, output_shape=shape or x.shape[1:])(x)


def logits(x):
    return L.Dense(10)(L.GlobalAveragePooling2D()(x))


@network(16000)
def spectrogram(x):
    x = L.MelSpectrogram(fft_length=512, sequence_stride=160, sequence_length=400, num_mel_bins=64)(x) * 0.05
    return logits(L.SeparableConv2D(64, 3, 2)(L.Conv2D(32, 3, 2, activation='relu')(x[..., None])))


@network(8192)
def speech_enhancer(x):
    def parts(signal):
        bins = tf.signal.stft(signal, 512, 128)
        return tf.stack([tf.math.real(bins), tf.math.imag(bins)], -1)

    spectrum = applied(parts, x, (61, 257, 2))
    loudness = keras.ops.log1p(keras.ops.sum(spectrum * spectrum, -1)) * 0.1
    mask = L.Dense(257, 'sigmoid')(L.GRU(128, return_sequences=True)(loudness))
    signal = lambda z: tf.signal.inverse_stft(tf.complex(z[..., 0], z[..., 1]), 512, 128)
    return applied(signal, spectrum * mask[..., None], (8192,))


@network(64, 256)
def mixed_float16(x):
    for _ in range(3):
        x = L.Dense(256, 'relu', dtype='mixed_float16')(x)
    return L.Dense(10)(x) * 0.01


@network(64, 64, 3)
def fake_quantized(x):
    for channels, strides in ((32, 2), (64, 1), (64, 1), (128, 2)):
        x = L.Conv2D(channels, 3, strides, 'same', activation='relu6')(x)
        x = applied(lambda y: tf.quantization.fake_quant_with_min_max_vars(y, 0.0, 6.0), x)
    return logits(x) * 0.1


@network(240, 320, 3)
def antialiased(x):
    return logits(L.Conv2D(32, 3, 2, activation='relu')(L.Resizing(96, 96, antialias=True)(x)))


@network(32, 32, 64)
def region_crops(x):
    boxes = np.sort(np.random.default_rng(1).random((64, 2, 2)), 1).reshape(64, 4).astype('f4')

    def crop(maps):
        batch = tf.shape(maps)[0]
        crops = tf.image.crop_and_resize(maps, tf.tile(boxes, [batch, 1]), tf.repeat(tf.range(batch), 64), (7, 7))
        return tf.reshape(crops, (-1, 64, 49 * 64))

    return L.Dense(10)(L.Dense(128, 'relu')(applied(crop, L.Conv2D(64, 3, padding='same')(x), (64, 49 * 64))))


@network(64, 256)
def float64(x):
    for _ in range(3):
        x = L.Dense(256, 'tanh', dtype='float64')(x)
    return L.Dense(10)(x)


@network(4000, 8)
def long_gru(x):
    return L.Dense(10)(L.GRU(48)(x))


@network(2048, 16)
def long_convolution(x):
    filters = np.random.default_rng(1).normal(0, 0.02, (16, 2048)).astype('f4')

    def convolved(steps):
        bins = tf.signal.rfft(tf.transpose(steps, (0, 2, 1)), [4096]) * tf.signal.rfft(filters, [4096])
        return tf.transpose(tf.signal.irfft(bins)[..., :2048], (0, 2, 1))

    return L.Dense(16)(applied(convolved, L.Dense(16)(x)) * L.Dense(16)(x))


@network(64)
def retrieval(x):
    return applied(lambda scores: tf.math.top_k(scores, 100).values, L.Dense(50000)(x), (100,))


@network(60, 64)
def block_lstm(x):
    rng = np.random.default_rng(1)
    w, b, peephole = (rng.normal(0, 0.05, shape).astype('f4') for shape in ((320, 1024), 1024, 256))

    def last_output(steps):
        zeros = tf.zeros((tf.shape(steps)[0], 256))
        weights = dict(w=w, wci=peephole, wcf=peephole, wco=peephole, b=b)
        by_time = tf.transpose(steps, (1, 0, 2))
        return tf.raw_ops.BlockLSTM(seq_len_max=60, x=by_time, cs_prev=zeros, h_prev=zeros, **weights).h[-1]

    return L.Dense(10)(applied(last_output, x, (256,)))


@network(2708, 128, batch=1)
def sparse_graph(x):
    edges = np.unique(np.random.default_rng(1).integers(0, 2708, (13000, 2)), axis=0)

    def spread(nodes):
        adjacency = tf.SparseTensor(edges, np.full(len(edges), 0.2, 'f4'), (2708, 2708))
        return tf.sparse.sparse_dense_matmul(adjacency, nodes[0])[None]

    for _ in range(2):
        x = L.ReLU()(applied(spread, L.Dense(64)(x)))
    return L.GlobalAveragePooling1D()(x)


@network(128, 128, 3)
def recoloured(x):
    recolour = lambda y: tf.image.adjust_contrast(tf.image.adjust_saturation(tf.image.adjust_hue(y, 0.1), 1.2), 1.3)
    return logits(L.Conv2D(16, 3, 2, activation='relu')(applied(recolour, keras.ops.sigmoid(x))))


def weights(*shapes):
    rng = np.random.default_rng(1)
    return [rng.normal(0, shape[-2] ** -0.5, shape).astype('f4') for shape in shapes]


@network(64, 256)
def int8_products(x):
    levels = [np.round(400 * w).clip(-127, 127).astype('i1') for w in weights(*[(256, 256)] * 3)]

    def multiply(y):
        y = tf.cast(tf.round(tf.clip_by_value(y * 32, -127, 127)), tf.int8)
        for w in levels:
            y = tf.cast(tf.clip_by_value(tf.matmul(y, w, output_type=tf.int32) // 400, -127, 127), tf.int8)
        return tf.cast(y, tf.float32) / 32

    return L.Dense(10)(applied(multiply, x))


@network(32, 32, 16)
def fourier_operator(x):
    real, imaginary = weights(*[(8, 8, 16, 16)] * 2)

    def mix_low_modes(y):
        modes = tf.signal.rfft2d(tf.transpose(y, (0, 3, 1, 2)))[..., :8, :8]
        mixed = tf.einsum('bixy,xyio->boxy', modes, tf.complex(real, imaginary))
        return tf.transpose(tf.signal.irfft2d(tf.pad(mixed, [[0, 0], [0, 0], [0, 24], [0, 9]])), (0, 2, 3, 1))

    for _ in range(2):
        x = keras.ops.gelu(L.Dense(16)(x) + applied(mix_low_modes, x))
    return logits(x)


@network(64, 64, 8)
def heatmap_peaks(x):
    def greatest_peaks(heat):
        peaks = tf.where(tf.nn.max_pool2d(heat, 3, 1, 'SAME') == heat, heat, 0.0)
        return tf.math.top_k(tf.reshape(peaks, (-1, 64 * 64 * 8)), 100).values

    return applied(greatest_peaks, keras.ops.sigmoid(x), (100,))


@network(4, 40, batch=64)
def embedding_bags(x):
    tables = [100 * table for table in weights(*[(5000, 32)] * 4)]

    def mean_of_bag(slots, table):
        present = tf.where(slots > 0)
        ids = tf.cast(tf.gather_nd(slots, present) * 1000, tf.int64) % 5000
        return tf.nn.safe_embedding_lookup_sparse(table, tf.SparseTensor(present, ids, tf.shape(slots, tf.int64)))

    look_up = lambda y: tf.concat([mean_of_bag(y[:, i], tf.constant(table)) for i, table in enumerate(tables)], 1)
    return L.Dense(1)(L.Dense(64, 'relu')(L.Dense(128, 'relu')(applied(look_up, x, (128,)))))


@network(16000)
def keyword_spotter(x):
    def cepstra(clips):
        power = tf.raw_ops.AudioSpectrogram(input=tf.transpose(clips), window_size=480, stride=320, magnitude_squared=True)
        return tf.raw_ops.Mfcc(spectrogram=power, sample_rate=16000, dct_coefficient_count=10)[..., None] * 0.1

    x = L.Conv2D(64, (10, 4), 2, 'same', activation='relu')(applied(cepstra, x, (49, 10, 1)))
    for _ in range(4):
        x = L.SeparableConv2D(64, 3, padding='same', activation='relu')(x)
    return logits(x)


@network(784, batch=128)
def train_dropout(x):
    for _ in range(2):
        x = L.Dropout(0.2)(L.Dense(512, 'relu')(x))
    return L.Dense(10)(x)


@network(20, batch=64)
def train_embedding(x):
    ids = keras.ops.cast(keras.ops.mod(keras.ops.floor(x * 1e6), 50000.0), 'int32')
    return L.Dense(10)(L.Dense(128, 'relu')(L.GlobalAveragePooling1D()(L.Embedding(50000, 32)(ids))))


@network(64, 128, batch=16)
def train_transformer(x):
    for _ in range(2):
        x = L.LayerNormalization()(x + L.Dropout(0.1)(L.MultiHeadAttention(4, 32, dropout=0.1)(x, x)))
        x = L.LayerNormalization()(x + L.Dropout(0.1)(L.Dense(128)(L.Dense(512, 'gelu')(x))))
    return L.Dense(10)(L.GlobalAveragePooling1D()(x))


@network(50, 32, batch=32)
def train_lstm(x):
    return L.Dense(10)(L.LSTM(128)(x))


@network(200, 16, batch=16)
def train_long_lstms(x):
    return L.Dense(10)(L.LSTM(64)(L.LSTM(64, return_sequences=True)(x)))


@network(32, 32, 3, batch=16)
def train_augmented_unet(x):
    x = L.GaussianNoise(0.1)(L.RandomRotation(0.1)(L.RandomFlip()(x)))
    skip = L.Conv2D(16, 3, activation='relu')(keras.ops.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], 'reflect'))
    deep = L.Conv2D(32, 3, padding='same', activation='relu')(L.AveragePooling2D(2)(skip))
    return logits(L.Conv2D(16, 3)(L.Concatenate()([L.UpSampling2D(interpolation='bilinear')(deep), skip])))


@network(200, 32, batch=32)
def train_text_cnn(x):
    strongest = [L.MaxPooling1D(201 - width, 1)(L.Conv1D(64, width, activation='relu')(x)) for width in (3, 4, 5)]
    return L.Dense(10)(L.Flatten()(L.Concatenate()(strongest)))


@network(40, 40, 8, batch=8)
def train_pyramid_pools(x):
    x = L.Conv2D(32, 3, 2, 'same', activation='relu')(x)
    x = L.Concatenate()([x] + [L.MaxPooling2D(size, 1, 'same')(x) for size in (5, 9, 13)])
    return L.Dense(10)(L.Flatten()(L.AveragePooling2D(20)(L.Conv2D(32, 1, activation='relu')(x))))


@network(32, 32, 3, batch=16)
def train_quantized(x):
    quantized = lambda y: tf.quantization.fake_quant_with_min_max_vars(y, tf.reduce_min(y), tf.reduce_max(y))
    for channels in (16, 32, 64):
        x = applied(quantized, L.Conv2D(channels, 3, 2, 'same', activation='relu')(x))
    return logits(x)


def write(out_dir, name):
    rng = seeded()
    shape, batch, build = MODELS[name]
    x = keras.Input(shape)
    model = keras.Model(x, build(x))
    folder = os.path.join(out_dir, name)
    if name.startswith('train_'):
        return write_case(folder, *training(model, rng, shape, batch), atol=2e-3)
    randomise(model, rng)
    write_case(folder, *serving(model, {'x': rng.normal(size=(batch, *shape)).astype('f4')}, 'y'), atol=1e-4)


write_all(MODELS, write)
