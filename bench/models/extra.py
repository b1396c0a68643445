"""Writes architectures unlike the standard nine, each at batch 1, 8 and 64: python extra.py OUT_DIR [NAME...]"""
from cases import write_all, write_batches

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L

MODELS = {}


def network(*shape):
    """Registers a function from an input of this shape to the output."""
    return lambda build: MODELS.setdefault(build.__name__, (shape, build))


def conv_norm(x, channels, size, strides=1, activation='relu', **options):
    x = L.Conv2D(channels, size, strides, 'same', use_bias=False, **options)(x)
    return L.Activation(activation)(L.BatchNormalization()(x))


def logits(x):
    return L.Dense(100)(L.GlobalAveragePooling2D()(x))


@network(64, 64, 3)
def densenet(x):
    def norm_conv(x, channels, size):
        return L.Conv2D(channels, size, padding='same', use_bias=False)(L.ReLU()(L.BatchNormalization()(x)))

    x = L.MaxPooling2D(3, 2, 'same')(conv_norm(x, 48, 7, 2))
    for stage, depth in enumerate((4, 8, 8)):
        if stage:
            x = L.AveragePooling2D(2)(norm_conv(x, x.shape[-1] // 2, 1))
        for _ in range(depth):
            x = L.Concatenate()([x, norm_conv(norm_conv(x, 96, 1), 24, 3)])
    return logits(L.ReLU()(L.BatchNormalization()(x)))


@network(64, 64, 3)
def se_resnet(x):
    x = conv_norm(x, 32, 3, 2)
    for channels, strides in ((32, 1), (64, 2), (64, 1), (128, 2), (128, 1), (256, 2)):
        y = conv_norm(conv_norm(x, channels, 3, strides), channels, 3, activation='linear')
        squeezed = L.Dense(channels // 8, 'relu')(L.GlobalAveragePooling2D()(y))
        y = y * L.Reshape((1, 1, channels))(L.Dense(channels, 'sigmoid')(squeezed))
        x = L.ReLU()(y + (x if strides == 1 else conv_norm(x, channels, 1, strides, 'linear')))
    return logits(x)


@network(64, 64, 3)
def unet(x):
    def twice(x, channels):
        for _ in range(2):
            x = L.Conv2D(channels, 3, padding='same', activation='relu', kernel_initializer='he_normal')(x)
        return x

    skips = []
    for channels in (8, 16, 32, 64):
        skips.append(twice(x, channels))
        x = L.MaxPooling2D()(skips[-1])
    x = twice(x, 128)
    for up in (
        L.Conv2DTranspose(64, 2, 2),
        L.UpSampling2D(interpolation='bilinear'),
        L.Conv2DTranspose(16, 3, 2, 'same', activation='relu'),
        L.UpSampling2D(),
    ):
        skip = skips.pop()
        x = twice(L.Concatenate()([up(x), skip]), skip.shape[-1])
    return L.Conv2D(3, 1, activation='softmax')(x)


class ClassTokenAndPositions(L.Layer):
    def build(self, shape):
        self.token = self.add_weight((1, 1, shape[2]), 'random_normal', name='token')
        self.table = self.add_weight((shape[1] + 1, shape[2]), 'random_normal', name='table')

    def call(self, x):
        return keras.ops.concatenate([keras.ops.tile(self.token, [keras.ops.shape(x)[0], 1, 1]), x], 1) + self.table


@network(64, 64, 3)
def vit(x):
    x = ClassTokenAndPositions()(L.Reshape((64, 192))(L.Conv2D(192, 8, 8)(x)))
    for _ in range(4):
        y = L.LayerNormalization(epsilon=1e-6)(x)
        x = x + L.MultiHeadAttention(3, 64)(y, y)
        x = x + L.Dense(192)(L.Dense(768, 'gelu')(L.LayerNormalization(epsilon=1e-6)(x)))
    return L.Dense(100)(L.LayerNormalization(epsilon=1e-6)(x)[:, 0])


@network(60, 40)
def gru(x):
    return L.Dense(12)(L.GRU(192)(L.GRU(192, return_sequences=True)(x)))


@network(50, 100)
def bilstm(x):
    for _ in range(2):
        x = L.Bidirectional(L.LSTM(100, return_sequences=True))(x)
    return L.Dense(17, 'softmax')(x)


@network(4000, 1)
def conv1d(x):
    for channels, size, strides in ((32, 40, 4), (64, 5, 1), (96, 3, 1), (128, 3, 1)):
        x = L.MaxPooling1D(2)(L.ReLU()(L.BatchNormalization()(L.Conv1D(channels, size, strides, 'same')(x))))
    return L.Dense(35)(L.GlobalMaxPooling1D()(x))


@network(256, 8)
def dilated_conv1d(x):
    x = L.Conv1D(48, 1)(x)
    for rate in (1, 2, 4, 8, 16, 32):
        signal, gate = (L.Conv1D(48, 3, 1, 'causal', dilation_rate=rate, activation=f)(x) for f in ('tanh', 'sigmoid'))
        x = x + L.Conv1D(48, 1)(signal * gate)
    return L.Conv1D(4, 1)(x)


@network(8, 32, 32, 3)
def conv3d(x):
    for channels, pool in ((16, L.MaxPooling3D((1, 2, 2))), (32, L.MaxPooling3D(2)), (64, L.AveragePooling3D(2))):
        x = pool(L.ReLU()(L.BatchNormalization()(L.Conv3D(channels, 3, padding='same')(x))))
    return L.Dense(100)(L.GlobalAveragePooling3D()(x))


@network(75, 59, 5)
def odd_channels(x):
    x = conv_norm(conv_norm(x, 13, 5, 2, 'leaky_relu'), 27, 3, activation='elu')
    for channels in (19, 37, 71):
        pooled = conv_norm(L.AveragePooling2D(3, 1, 'same')(x), channels // 2, 1)
        factored = conv_norm(conv_norm(x, channels - 4, (1, 7)), channels, (7, 1))
        separable = L.SeparableConv2D(channels + 2, 3, padding='same', activation='hard_swish')(x)
        x = L.MaxPooling2D(3, 2)(L.Concatenate()([pooled, factored, separable]))
    return L.Dense(11)(L.Dense(101, 'tanh')(L.Flatten()(x)))


@network(64, 64, 3)
def resnext(x):
    x = L.MaxPooling2D(3, 2, 'same')(conv_norm(x, 32, 7, 2))
    for channels, strides in ((128, 1), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)):
        y = conv_norm(conv_norm(x, channels // 2, 1), channels // 2, 3, strides, groups=16)
        skip = x if x.shape[-1] == channels else conv_norm(x, channels, 1, strides, 'linear')
        x = L.ReLU()(skip + conv_norm(y, channels, 1, activation='linear'))
    return logits(x)


@network(96, 96, 3)
def convnext(x):
    for channels, patch, depth in ((40, 4, 2), (80, 2, 2), (160, 2, 4)):
        x = L.LayerNormalization(epsilon=1e-6)(L.Conv2D(channels, patch, patch)(x))
        for _ in range(depth):
            y = L.LayerNormalization(epsilon=1e-6)(L.DepthwiseConv2D(7, padding='same')(x))
            x = x + 0.5 * L.Dense(channels)(L.Dense(4 * channels, 'gelu')(y))
    return logits(x)


@network(97, 97, 3)
def deeplab(x):
    size = x.shape[1:3]
    x = conv_norm(x, 32, 3, 2)
    for channels, strides, rate in ((64, 2, 1), (96, 2, 1), (128, 1, 2), (128, 1, 2), (160, 1, 4)):
        x = L.DepthwiseConv2D(3, strides, 'same', dilation_rate=rate, use_bias=False)(x)
        x = conv_norm(L.ReLU()(L.BatchNormalization()(x)), channels, 1)
    pooled = conv_norm(L.GlobalAveragePooling2D(keepdims=True)(x), 64, 1)
    branches = [conv_norm(x, 64, 3, dilation_rate=rate) for rate in (6, 12, 18)]
    x = L.Concatenate()([L.UpSampling2D(x.shape[1:3])(pooled), conv_norm(x, 64, 1), *branches])
    return L.Resizing(*size)(L.Conv2D(21, 1)(conv_norm(x, 64, 1)))


@network(256, 32)
def graph_network(x):
    sources, targets = np.random.default_rng(0).integers(0, 256, (2, 2048)).astype('i4')

    def from_neighbours(nodes):
        messages = tf.gather(tf.transpose(nodes, [1, 0, 2]), sources)
        return tf.transpose(tf.math.unsorted_segment_sum(messages, targets, 256), [1, 0, 2])

    for _ in range(3):
        x = L.Dense(64, 'relu')(x)
        x = x + 0.1 * L.Lambda(from_neighbours, output_shape=x.shape[1:])(x)
    return L.Dense(10)(x)


@network(128, 64)
def linear_attention(x):
    for _ in range(3):
        gate, key, value = [L.Dense(64, activation)(x) for activation in ('sigmoid', 'tanh', None)]
        weight = keras.ops.exp(key)
        x = x + gate * keras.ops.cumsum(weight * value, 1) / keras.ops.cumsum(weight, 1)
    return L.Dense(10)(x)


@network(256, 3)
def siren(x):
    for _ in range(4):
        x = keras.ops.sin(L.Dense(128)(x))
    return L.Dense(3)(x)


write_all(MODELS, lambda out_dir, name: write_batches(out_dir, name, *MODELS[name]))
