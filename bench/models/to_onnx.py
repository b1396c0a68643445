"""Adds model.onnx to each inference case, so that ONNX Runtime can be timed: python to_onnx.py MODELS_DIR...

Needs the packages onnx and tf2onnx beside TensorFlow. A case that does not convert is named, and left without one.
"""
import pathlib
import subprocess
import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper


def spell_out_erfc(graph):
    """ONNX has no Erfc, and the converter leaves it in place."""
    nodes = []
    for node in graph.node:
        if node.op_type != 'Erfc':
            nodes.append(node)
            continue
        one, erf = f'{node.output[0]}/one', f'{node.output[0]}/erf'
        graph.initializer.append(numpy_helper.from_array(np.array(1, 'f4'), one))
        nodes += [helper.make_node('Erf', node.input, [erf]), helper.make_node('Sub', [one, erf], node.output)]
    graph.ClearField('node')
    graph.node.extend(nodes)


def convert(source, target):
    command = [sys.executable, '-m', 'tf2onnx.convert', '--saved-model', source, '--opset', '17', '--output', target]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(f'{source} does not convert: {result.stderr[-300:]}', file=sys.stderr)
        return None
    model = onnx.load(target)
    spell_out_erfc(model.graph)
    return model


converted = {}  # The cases of one model at several batch sizes have the same fingerprint.
for case in (case for root in sys.argv[1:] for case in sorted(pathlib.Path(root).glob('*/case.json'))):
    source, target = case.parent / 'model', case.parent / 'model.onnx'
    if case.parent.name.startswith('train_') or target.exists():
        continue
    fingerprint = (source / 'fingerprint.pb').read_bytes()
    if fingerprint not in converted:
        converted = {fingerprint: convert(source, target)}
    if converted[fingerprint]:
        onnx.save(converted[fingerprint], target)
        print(target, flush=True)
