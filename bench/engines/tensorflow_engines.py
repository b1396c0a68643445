"""Times cases on TensorFlow's own engines: python tensorflow_engines.py THREADS

Each line of input is {"folder", "engine", "seconds"}, and is answered by {"ms"} or {"error"}. The first answer is checked.

tensorflow  the faster of the loaded signature and a Session's callable, with oneDNN
xla         the signature under jit_compile=True
litert      the model converted to TensorFlow Lite, on XNNPACK. The conversion is kept in the case's folder.
"""
import functools
import json
import os
import pathlib
import statistics
import sys
import time

os.environ.setdefault('TF_CPP_MIN_LOG_LEVEL', '3')
# The converter prints, so the answers get the standard output to themselves.
ANSWERS = os.fdopen(os.dup(1), 'w')
os.dup2(2, 1)

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

THREADS = int(sys.argv[1])
tf.config.threading.set_intra_op_parallelism_threads(THREADS)
tf.config.threading.set_inter_op_parallelism_threads(1)


class Model:
    """Loads each form once. The cases of one model at several batch sizes share it."""

    def __init__(self, folder):
        self.path = str(folder / 'model')
        self.flat_file = folder / 'model.tflite'

    @functools.cached_property
    def loaded(self):
        return tf.saved_model.load(self.path)

    @functools.cached_property
    def session_and_signatures(self):
        config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=THREADS, inter_op_parallelism_threads=1)
        with tf.Graph().as_default():
            session = tf.compat.v1.Session(config=config)
            return session, tf.compat.v1.saved_model.loader.load(session, ['serve'], self.path).signature_def

    def flat(self, name):
        """A model that does not convert leaves an empty file, since finding that out is slow too."""
        if not self.flat_file.exists():
            try:
                converted = tf.lite.TFLiteConverter.from_saved_model(self.path, signature_keys=[name]).convert()
            except Exception:
                converted = b''
            self.flat_file.write_bytes(converted)
        if not self.flat_file.stat().st_size:
            raise ValueError('does not convert')
        return self.flat_file.read_bytes()


def signature(model, name, inputs, wrap=lambda call: call):
    tensors = {k: tf.constant(v) for k, v in inputs.items()}
    call = wrap(model.loaded.signatures[name])
    return lambda: {k: v.numpy() for k, v in call(**tensors).items()}


def xla(model, name, inputs):
    return signature(model, name, inputs, lambda call: tf.function(lambda **kw: call(**kw), jit_compile=True))


def session_callable(model, name, inputs):
    session, signatures = model.session_and_signatures
    spec = signatures[name]
    keys, values = list(spec.outputs), list(inputs.values())
    feeds, fetches = [spec.inputs[k].name for k in inputs], [spec.outputs[k].name for k in keys]
    call = session._make_callable_from_options(config_pb2.CallableOptions(feed=feeds, fetch=fetches))
    return lambda: dict(zip(keys, call(*values)))


def litert(model, name, inputs):
    interpreter = tf.lite.Interpreter(model_content=model.flat(name), num_threads=THREADS)
    runner = interpreter.get_signature_runner()
    feeds = {d['index']: inputs[k] for k, d in runner.get_input_details().items()}
    fetches = {k: d['index'] for k, d in runner.get_output_details().items()}
    del runner
    for index, value in feeds.items():
        interpreter.resize_tensor_input(index, value.shape)
    interpreter.allocate_tensors()

    def run():
        for index, value in feeds.items():
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return {k: interpreter.get_tensor(index) for k, index in fetches.items()}

    return run


WAYS = {'tensorflow': [signature, session_callable], 'xla': [xla], 'litert': [litert]}


def time_calls(call, seconds, least):
    times, end = [], time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return times


def measure(call, seconds):
    time_calls(call, seconds / 3, 1)
    return statistics.median(time_calls(call, seconds, 3))


def checked_call(prepare, model, folder, run):
    call = prepare(model, run['signature'], dict(np.load(folder / run['inputs'])))
    answer = call()
    for key, value in np.load(folder / run['outputs']).items():
        np.testing.assert_allclose(answer[key], value, rtol=run['rtol'], atol=run['atol'])
    return call


models = {}


@functools.lru_cache(maxsize=len(WAYS))
def calls_of(folder, engine):
    """Gives the model too, since a call does not keep its variables alive."""
    runs = json.loads((folder / 'case.json').read_text())['runs']
    # TensorFlow 1 writes no fingerprint.
    path = folder / 'model' / 'fingerprint.pb'
    fingerprint = path.read_bytes() if path.exists() else folder
    # Training changes a model, so each engine starts from the saved one.
    if fingerprint not in models or len(runs) > 1:
        models.clear()
        models[fingerprint] = Model(folder)
    model = models[fingerprint]
    return model, [checked_call(way, model, folder, runs[0]) for way in WAYS[engine]]


def main():
    for request in map(json.loads, sys.stdin):
        try:
            _, calls = calls_of(pathlib.Path(request['folder']), request['engine'])
            answer = {'ms': min(measure(call, request['seconds']) for call in calls)}
        except Exception as error:
            answer = {'error': ' '.join(str(error).split())[:200]}
        print(json.dumps(answer), file=ANSWERS, flush=True)


main()
