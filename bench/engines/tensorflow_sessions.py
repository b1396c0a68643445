"""TensorFlow's side of public-models.mjs. It answers each line of JSON on standard input with one on standard output.

{"open": FOLDER} loads a case and makes its runs in order. {"run": INDEX, "ms": MS, "calls": COUNT} repeats one of them
until both are reached, and gives the milliseconds that each call took.
"""
import json
import os
import pathlib
import sys
import time

os.environ.setdefault('TF_CPP_MIN_LOG_LEVEL', '3')

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

v1 = tf.compat.v1


def load(session, folder, case):
    """Fills the session's graph, and gives the signatures."""
    path = folder / case['model']
    if case['kind'] == 'saved_model':
        return v1.saved_model.load(session, case['tags'], str(path)).signature_def
    if case['kind'] == 'meta_graph':
        v1.train.import_meta_graph(str(path), clear_devices=True).restore(session, str(folder / case['checkpoint']))
    elif path.suffix == '.pbtxt':
        tf.import_graph_def(text_format.Parse(path.read_text(), v1.GraphDef()), name='')
    else:
        tf.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name='')
    return {}


def call_of(session, signatures, folder, run):
    feeds = {key: value.astype(object) if value.dtype.kind == 'S' else value for key, value in np.load(folder / run['inputs']).items()}
    if 'signature' in run:
        signature = signatures[run['signature']]
        feeds = {signature.inputs[key].name: value for key, value in feeds.items()}
        fetches = [output.name for output in signature.outputs.values()]
    else:
        fetches = run['fetches'] + run.get('targets', [])
    return lambda: session.run(fetches, feeds)


def timed(call, least):
    times = []
    end = time.perf_counter() + least['ms'] / 1000
    while len(times) < least['calls'] or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return times


def main():
    session = None
    for request in map(json.loads, sys.stdin):
        if 'open' in request:
            folder = pathlib.Path(request['open'])
            case = json.loads((folder / 'case.json').read_text())
            if session:
                session.close()
            with tf.Graph().as_default():
                session = v1.Session(config=v1.ConfigProto(allow_soft_placement=True))
                signatures = load(session, folder, case)
            calls = [call_of(session, signatures, folder, run) for run in case['runs']]
            for call in calls:
                call()
            answer = tf.__version__
        else:
            answer = timed(calls[request['run']], request)
        print(json.dumps(answer), flush=True)


main()
