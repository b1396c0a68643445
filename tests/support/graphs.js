// Short ways to write graphs in tests.
import { fromJson } from '@bufbuild/protobuf';
import { toTensor } from '../../dist/core/literal.js';
import { encodeMessage, schemaOf } from '../../dist/proto/codec.js';

/** For `assert.throws` and `assert.rejects`. */
export const failure = (code, message = /./) => ({ name: 'StatusError', code, message });

export const valuesOf = (tensors) => tensors.map((tensor) => tensor.toJS());

/** Adds an operation, and gives its first output. */
export const add = (graph, ...call) => graph.addOperation(...call).outputs[0];

export const placeholder = (graph, name, dtype = 'float32', shape = null) =>
  add(graph, 'Placeholder', [], { dtype, shape }, { name });

export const constant = (graph, value, dtype = value.dtype, options = undefined) =>
  add(graph, 'Const', [], { value: toTensor(value, dtype), dtype }, options);

/** A binary GraphDef, from protobuf's JSON form. */
export const graphDef = (json) => encodeMessage('GraphDef', fromJson(schemaOf('GraphDef'), json));

export const FLOAT = { type: 'DT_FLOAT' };

/** A node whose `T` and `dtype` attrs are float32. */
export const node = (name, op, input = [], attr = {}) => ({
  name,
  op,
  input,
  attr: { T: FLOAT, dtype: FLOAT, ...attr },
});

/** A function from the float `x` to the float that `result` names. */
export const functionDef = (name, nodeDef, result, { isStateful = false, ...more } = {}) => ({
  signature: {
    name,
    input_arg: [{ name: 'x', ...FLOAT }],
    output_arg: [{ name: 'y', ...FLOAT }],
    is_stateful: isStateful,
  },
  node_def: nodeDef,
  ret: { y: result },
  ...more,
});
