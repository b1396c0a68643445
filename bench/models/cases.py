"""Turns Keras networks into benchmark cases: a folder with case.json, a SavedModel and TensorFlow's answers."""
import json
import os
import shutil
import sys

os.environ.setdefault('TF_CPP_MIN_LOG_LEVEL', '3')
os.environ['TF_ENABLE_ONEDNN_OPTS'] = '0'

import keras
import numpy as np
import tensorflow as tf

BATCHES = (1, 8, 64)


def seeded():
    """Starts Keras afresh, so that a model's numbers do not depend on those made before it."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(1)
    return np.random.default_rng(1)


def randomise(model, rng):
    """Moves biases and normalisation parameters off their all-zero and all-one defaults."""
    for w in model.weights:
        if w.name in ('bias', 'beta'):
            w.assign(w.numpy() + rng.normal(0, 0.1, w.shape).astype('f4'))
        elif w.name == 'gamma':
            w.assign(rng.uniform(0.7, 1.3, w.shape).astype('f4'))


def fit_statistics(model, batch):
    """Without statistics that fit its weights, a deep network's output hardly depends on its input."""
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(batch, training=True)


def serving(model, inputs, output):
    """A Keras 3 export whose first dimension is free, as users' exports have it. Gives its writer and its one call."""
    specs = [tf.TensorSpec(x.shape, x.dtype, name=name) for name, x in zip(inputs, model.inputs)]

    def save(path):
        archive = keras.export.ExportArchive()
        archive.track(model)
        call = lambda *xs: {output: model(xs[0] if len(xs) == 1 else list(xs), training=False)}
        archive.add_endpoint('serve', call, input_signature=specs)
        archive.write_out(path, verbose=False)

    return save, [('serving_default', inputs)]


def training(model, rng, shape, batch):
    """`train` does one Adam step and returns the loss before it; `serving_default` gives logits."""
    randomise(model, rng)
    optimizer = keras.optimizers.Adam(1e-3)
    optimizer.build(model.trainable_variables)
    x_spec = tf.TensorSpec((None,) + shape, tf.float32, name='x')

    @tf.function(input_signature=[x_spec, tf.TensorSpec([None], tf.int32, name='y')])
    def train(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, model(x, training=True)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return {'loss': loss}

    @tf.function(input_signature=[x_spec])
    def serve(x):
        return {'logits': model(x, training=False)}

    module = tf.Module()
    module.state = [v.value for v in model.variables + optimizer.variables]
    y = rng.integers(0, 10, batch).astype('i4')
    x = (0.5 * rng.random((10,) + shape)[y] + 0.5 * rng.random((batch,) + shape)).astype('f4')
    runs = [('train', {'x': x, 'y': y})] * 5 + [('serving_default', {'x': x})]
    return lambda path: tf.saved_model.save(module, path, {'train': train, 'serving_default': serve}), runs


def write_case(folder, save, calls, atol):
    """case.json comes last, so a folder that has it is whole."""
    shutil.rmtree(folder, ignore_errors=True)
    save(os.path.join(folder, 'model'))
    loaded = tf.saved_model.load(os.path.join(folder, 'model'))
    runs = []
    for i, (signature, inputs) in enumerate(calls):
        result = loaded.signatures[signature](**{k: tf.constant(v) for k, v in inputs.items()})
        run = {'signature': signature, 'inputs': f'run{i}.in.npz', 'outputs': f'run{i}.out.npz'}
        np.savez(os.path.join(folder, run['inputs']), **inputs)
        np.savez(os.path.join(folder, run['outputs']), **{k: v.numpy() for k, v in result.items()})
        runs.append({**run, 'rtol': 1e-4, 'atol': atol})
    with open(os.path.join(folder, 'case.json'), 'w') as file:
        json.dump({'kind': 'saved_model', 'model': 'model', 'tags': ['serve'], 'runs': runs}, file, indent=1)
    print(folder, *(f'{k}{list(v.shape)} std {np.std(v):.3f}' for k, v in result.items()), flush=True)


def write_batches(out_dir, name, shape, build):
    """Writes one network as a case for each batch size. `build` goes from an input of this shape to the output."""
    rng = seeded()
    x = keras.Input(shape)
    model = keras.Model(x, build(x))
    randomise(model, rng)
    batch = rng.normal(size=(max(BATCHES), *shape)).astype('f4')
    fit_statistics(model, batch[:8])
    save, _ = serving(model, {'x': batch}, 'y')
    for size in BATCHES:
        folder = os.path.join(out_dir, f'{name}_b{size}')
        write_case(folder, save, [('serving_default', {'x': batch[:size]})], atol=1e-4)
        save = lambda path, saved=os.path.join(folder, 'model'): shutil.copytree(saved, path)


def write_all(models, write):
    """Writes the models that the command line names, or else all."""
    out_dir, *names = sys.argv[1:] or sys.exit(f'Usage: python {sys.argv[0]} OUT_DIR [NAME...], of {", ".join(models)}')
    for name in names or models:
        write(out_dir, name)
