"""Writes small networks whose time goes to linear algebra, selection, a CTC score or a float16 result, at batch 1, 8 and 64.

python heads.py OUT_DIR [NAME...]
"""
from cases import write_all, write_batches

import numpy as np
import tensorflow as tf
from keras import layers as L

MODELS = {}


def head(shape, width, output_shape):
    """Registers a function of the features that two dense layers make from each row of an input of this shape."""

    def register(function):
        def build(x):
            features = L.Dense(width)(L.Dense(2 * width, 'tanh')(x))
            return L.Lambda(function, output_shape=output_shape)(features)

        MODELS[function.__name__] = (shape, build)

    return register


def covariance(x):
    centred = x - tf.reduce_mean(x, 1, keepdims=True)
    return tf.matmul(centred, centred, transpose_a=True) / x.shape[1] + 0.1 * tf.eye(x.shape[2])


def rebuilt(left, values, right):
    return tf.matmul(left * values[:, None], right, transpose_b=True)


@head((64, 32), 32, (64, 32))
def low_rank(x):
    values, u, v = tf.linalg.svd(x)
    return rebuilt(u, tf.nn.relu(values - 2), v)


@head((32, 16), 6, (3, 3))
def procrustes(x):
    _, u, v = tf.linalg.svd(tf.matmul(x[..., :3], x[..., 3:], transpose_a=True))
    turn = tf.linalg.det(tf.matmul(u, v, transpose_b=True))
    return rebuilt(u, tf.stack([tf.ones_like(turn), tf.ones_like(turn), turn], 1), v)


@head((128, 32), 32, (32, 32))
def covariance_logarithm(x):
    values, vectors = tf.linalg.eigh(covariance(x))
    return rebuilt(vectors, tf.math.log(values), vectors)


@head((128, 32), 64, (64, 64))
def covariance_inverse(x):
    return tf.linalg.inv(covariance(x))


@head((64, 32), 16, (64, 16))
def subspace(x):
    return tf.linalg.qr(x)[0]


@head((56, 16), 10, (56, 2))
def spline_weights(x):
    distances = tf.reduce_sum(tf.square(x[:, :, None, :8] - x[:, None, :, :8]), -1)
    return tf.linalg.solve(tf.exp(-distances) + tf.eye(56), x[..., 8:])


@head((48, 16), 12, (48, 4))
def gaussian_process(x):
    lower = tf.linalg.cholesky(tf.matmul(x[..., :8], x[..., :8], transpose_b=True) + tf.eye(48))
    return tf.linalg.cholesky_solve(lower, x[..., 8:])


@head((32, 32), 256, (32, 256))
def winners_take_all(x):
    return tf.nn.relu(x - tf.raw_ops.NthElement(input=x, n=25, reverse=True)[..., None])


@head((100, 32), 40, (1,))
def ctc_score(x):
    batch = tf.shape(x)[0]
    labels = tf.tile(np.random.default_rng(0).integers(0, 39, (1, 20)).astype('i4'), [batch, 1])
    sparse = tf.SparseTensor(tf.where(labels >= 0), tf.reshape(labels, [-1]), tf.shape(labels, tf.int64))
    return tf.compat.v1.nn.ctc_loss(sparse, x, tf.fill([batch], 100), time_major=False)[:, None]


@head((256, 16), 256, (256, 256))
def float16_output(x):
    return tf.cast(0.05 * x, tf.float16)


write_all(MODELS, lambda out_dir, name: write_batches(out_dir, name, *MODELS[name]))
