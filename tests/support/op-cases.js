// Replays the op cases that scripts/fixtures/record_ops.py writes. Each check gives a difference in words, or null.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { fromJson } from '@bufbuild/protobuf';
import { formatShape, formatSpec, isCompatible } from '../../dist/core/shape.js';
import { StatusError, Tensor, executeOp } from '../../dist/index.js';
import { BoundOp } from '../../dist/kernel/bound-op.js';
import { inferOutputs, shapeInputOf } from '../../dist/kernel/shapes.js';
import { attrFromProto } from '../../dist/proto/attr-proto.js';
import { schemaOf } from '../../dist/proto/codec.js';
import { tensorDifference } from './compare.js';

export function decodeTensor({ dtype, shape, data }) {
  const decode = (text) => Buffer.from(text, 'base64');
  return Tensor.fromBytes(dtype, shape, dtype === 'string' ? data.map(decode) : decode(data));
}

/** Our descriptors know fields only by their declared names, not by the camel case that Python writes. */
function withDeclaredNames(value) {
  if (typeof value !== 'object') return value;
  if (Array.isArray(value)) return value.map(withDeclaredNames);
  const declared = (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [declared(key), withDeclaredNames(item)]));
}

export function decodeCase(record) {
  const attrs = Object.entries(record.attrs).map(([name, value]) => [
    name,
    attrFromProto(fromJson(schemaOf('AttrValue'), withDeclaredNames(value))),
  ]);
  return {
    ...record,
    attrs: Object.fromEntries(attrs),
    inputs: record.inputs.map(decodeTensor),
    outputs: record.outputs?.map((output) => output && decodeTensor(output)),
  };
}

export function readCases(path) {
  const lines = gunzipSync(readFileSync(path)).toString().split('\n');
  return lines.filter(Boolean).map((line) => decodeCase(JSON.parse(line)));
}

export function describeCase({ id, inputs, attrs }) {
  const settings = Object.entries(attrs).map(([name, value]) => `${name}=${value}`);
  return `${id} (${[...inputs.map(formatSpec), ...settings].join(', ')})`;
}

/** Checks the kernel's outputs or its error code, and that it leaves its inputs alone. */
export function kernelDifference(opCase) {
  const { op, inputs, attrs, outputs, error: code } = opCase;
  const copies = inputs.map((input) => Tensor.fromBytes(input.dtype, input.shape, input.bytes()));
  let results;
  try {
    results = executeOp(op, copies, attrs);
  } catch (error) {
    const isDeliberate = error instanceof StatusError && !(error.cause instanceof TypeError);
    return isDeliberate && error.code === code ? null : `got ${error.code} (${error.message}), want ${code ?? 'OK'}`;
  }
  if (code) return `got OK, want ${code}`;
  if (results.length !== outputs.length) return `got ${results.length} outputs, want ${outputs.length}`;
  for (const [i, output] of outputs.entries()) {
    const difference = output && tensorDifference(results[i], output, opCase);
    if (difference) return `output ${i}: ${difference}`;
  }
  const exactly = { tolerance: { rtol: 0, atol: 0 } };
  const changed = inputs.findIndex((input, i) => tensorDifference(copies[i], input, exactly));
  return changed < 0 ? null : `the kernel changed input ${changed}`;
}

const knowsAsMuch = (ours, theirs) =>
  !theirs || (ours?.length === theirs.length && theirs.every((size, i) => size < 0 || size === ours[i]));

const isUnknown = (input) => input !== 'constant';
const sizeIn = (input, axis) => (isUnknown(input) ? (input?.[axis] ?? -1) : NaN);

/** Views from which TensorFlow infers, or refuses, more than follows. It is right only where its guess happens to be. */
const GUESSES = [
  // It takes an unknown number of rows or columns to be -1.
  [/^MatrixDiagV/, ([, , rows, columns]) => isUnknown(rows) || isUnknown(columns)],
  // It takes an unknown `k` to name one diagonal.
  [/^MatrixSetDiagV/, ([input, , k]) => !input && isUnknown(k)],
  // It takes an unknown axis to be the last.
  [/^SplitV$/, ([shape, sizes, axis]) => shape?.length > 1 && !isUnknown(sizes) && isUnknown(axis)],
  // It takes a dimension of 1 not to broadcast with an unknown one.
  [/^SoftmaxCrossEntropyWithLogits$/, ([a, b]) => [0, 1].some((i) => sizeIn(a, i) * sizeIn(b, i) === -1)],
  // It takes examples of unknown rank to be a batch, though the splits of a single one are scalars.
  [/^ParseSequenceExampleV2$/, ([serialized]) => !serialized],
  // It refuses every block_shape of unknown length.
  [/^(SpaceToBatch|BatchToSpace)ND$/, ([, block]) => sizeIn(block, 0) < 0],
];

const isGuess = (op, view) => GUESSES.some(([pattern, applies]) => pattern.test(op) && applies(view.inputs));

/** `view.inputs` says what is known of each input. `view.outputs` is TensorFlow's inference, unless it refused. */
function viewDifference({ op, inputs, attrs, outputs }, view) {
  const specs = inputs.map((input, i) =>
    view.inputs[i] === 'constant' ? input : { dtype: input.dtype, shape: view.inputs[i] },
  );
  let inferred;
  try {
    const dtypes = inputs.map((input) => input.dtype);
    inferred = inferOutputs(BoundOp.of(op, dtypes, attrs), specs.map(shapeInputOf));
  } catch (error) {
    const mayRefuse = error instanceof StatusError && error.code !== 'INTERNAL' && !(outputs && view.outputs);
    return mayRefuse ? null : `threw ${error.message}`;
  }
  if (!outputs) return view.outputs ? null : 'TensorFlow refuses these inputs, and so does its kernel';
  for (const [i, { shape }] of inferred.entries()) {
    const [real, theirs] = [outputs[i]?.shape ?? null, view.outputs?.[i] ?? null];
    const got = `output ${i}: got ${formatShape(shape)}`;
    if (!isCompatible(shape, real)) return `${got}, but it is ${formatShape(real)}`;
    // A few of TensorFlow's shape functions contradict its kernels.
    if (isCompatible(theirs, real) && !knowsAsMuch(shape, theirs)) return `${got}, want ${formatShape(theirs)}`;
  }
  return null;
}

/** Checks that shape inference fits the real outputs, and knows all that TensorFlow's does. */
export function shapeDifference(opCase) {
  const uninformed = (inputs) => ({ inputs, outputs: [] });
  const views = opCase.shapes?.length
    ? opCase.shapes
    : [uninformed(opCase.inputs.map(() => 'constant')), uninformed(opCase.inputs.map((input) => input.shape))];
  for (const view of views) {
    const difference = viewDifference(opCase, isGuess(opCase.op, view) ? uninformed(view.inputs) : view);
    if (!difference) continue;
    const known = view.inputs.map((shape) => (shape === 'constant' ? shape : formatShape(shape)));
    return `shape inference from ${known.join(', ')}: ${difference}`;
  }
  return null;
}

/** One line for each case that fails a check. */
export function differencesIn(cases, checks = [kernelDifference, shapeDifference]) {
  return cases.flatMap((opCase) => {
    const differences = checks.map((check) => check(opCase)).filter(Boolean);
    return differences.length ? [`${describeCase(opCase)}: ${differences.join('; ')}`] : [];
  });
}
