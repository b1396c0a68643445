"""Runs the programs that odd-ops.mjs wrote, one a line, and appends TensorFlow's answer to each to another file.

TensorFlow may abort or hang on bad input, so the programs run in a child that is replaced when it dies.
"""
import base64
import json
import os
import pathlib
import resource
import signal
import sys

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / 'fixtures'))

import record_ops  # First, since it sets TensorFlow's environment.
import op_oracle
import tensorflow as tf
from tensorflow.python.eager import context, execute

MAX_SECONDS = 10
MAX_BYTES = 3 * 2**30
ATTR_READERS = {
    'int': int,
    'float': float,
    'bool': bool,
    'string': base64.b64decode,
    'type': lambda name: tf.as_dtype(name).as_datatype_enum,
    'shape': lambda shape: shape and [None if size < 0 else size for size in shape],
}


def answer(program):
    values = []
    for step in program['steps']:
        inputs = [values[x['step']][x['index']] if 'step' in x else op_oracle.decode_tensor(x) for x in step['inputs']]
        attrs = []
        for name, kind, is_list, value in step['attrs']:
            attrs += [name, list(map(ATTR_READERS[kind], value)) if is_list else ATTR_READERS[kind](value)]
        values.append(execute.execute(step['op'].encode(), step['outputs'], inputs, tuple(attrs), context.context()))
    return [op_oracle.encode_tensor(values[x['step']][x['index']]) for x in program['fetches']]


def serve(lines, output):
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for line in lines:
        signal.alarm(MAX_SECONDS)
        try:
            result = {'outputs': answer(json.loads(line))}
        except tf.errors.OpError as error:
            result = {'error': type(error).__name__, 'message': error.message[:600]}
        except Exception as error:
            result = {'skipped': type(error).__name__}
        print(json.dumps(result), file=output, flush=True)


programs, answers = map(pathlib.Path, sys.argv[1:])
lines = programs.read_text().splitlines()
with answers.open('a') as output:
    while (done := answers.read_bytes().count(b'\n')) < len(lines):
        if not os.fork():
            serve(lines[done:], output)
            os._exit(0)
        if os.wait()[1]:
            print(json.dumps({'skipped': 'TensorFlow died'}), file=output, flush=True)
