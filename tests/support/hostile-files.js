// Files that no honest program writes.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '../../dist/index.js';
import { decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { add, constant } from './graphs.js';
import { scratch, status } from './model-files.js';

export const past = (name) => status('RESOURCE_EXHAUSTED', new RegExp(`limits\\.${name}`));
export const late = status('DEADLINE_EXCEEDED', /limits\.timeoutMs/);

/** While `work` runs, a minute passes each time that the clock is read. */
export function withFastClock(work) {
  let now = performance.now();
  performance.now = () => (now += 60_000);
  try {
    work();
  } finally {
    delete performance.now;
  }
}

const port = (name) => ({ encoding: { case: 'name', value: name }, dtype: 1, tensorShape: {} });
/** For `modelOf`: the signature `f`, from the scalar `x` to the scalar `y`. */
export const X_TO_Y = { signatureDef: { f: { inputs: { x: port('x:0') }, outputs: { y: port('y:0') } } } };

/** Each entry is `[name, bytes]`, or `[name, target, kind]` for a link: '1' is hard, and '2' symbolic. */
export function tarOf(entries) {
  const records = entries.flatMap(([name, content, kind = '0']) => {
    const bytes = kind === '0' ? Buffer.from(content) : Buffer.alloc(0);
    const header = Buffer.alloc(512);
    header.write(name);
    header.write(bytes.length.toString(8), 124);
    header.write(`        ${kind}${kind === '0' ? '' : content}`, 148);
    header.write('ustar\0', 257);
    header.write(`${header.reduce((sum, byte) => sum + byte).toString(8)}\0`, 148);
    return [header, bytes, Buffer.alloc(-bytes.length & 511)];
  });
  return Buffer.concat([...records, Buffer.alloc(1024)]);
}

/** Adds a node named `y`, with a constant for each input that is not in the graph yet. */
export const addY = (graph, type, inputs, attrs = {}) =>
  graph.addOperation(
    type,
    inputs.map((input) =>
      input?.operation ? input : constant(graph, input instanceof tf.Tensor ? input : tf.tensor(input)),
    ),
    attrs,
    { name: 'y' },
  );

/** Writes a SavedModel of `graph`, with `more` in its MetaGraph, and gives its folder. */
export function modelOf(graph, more = {}, folder = scratch()) {
  const metaGraph = { graphDef: decodeMessage('GraphDef', graph.toGraphDef()), ...more };
  const bytes = encodeMessage('SavedModel', { savedModelSchemaVersion: 1n, metaGraphs: [metaGraph] });
  writeFileSync(join(folder, 'saved_model.pb'), bytes);
  return folder;
}

/** A function of one tensor for each of `dtypes`. `build` takes its graph and those, and gives its outputs. */
export function functionOf(name, dtypes, build) {
  const graph = new tf.Graph();
  const inputs = dtypes.map((dtype) => add(graph, 'Placeholder', [], { dtype }));
  return graph.toFunction(name, { inputs, outputs: build(graph, ...inputs) });
}

/** Adds the node `y`: a loop that hands `start` through `step` while its counter, output 0, is not `count`. */
export function addLoop(graph, start, step, count = -1) {
  const dtypes = ['int32', start.dtype];
  const cond = functionOf('Cond', dtypes, (g, i) => [add(g, 'NotEqual', [i, constant(g, count, 'int32')])]);
  const body = functionOf('Body', dtypes, (g, i, value) => [
    add(g, 'AddV2', [i, constant(g, 1, 'int32')]),
    step(g, value, i),
  ]);
  addY(graph, 'While', [constant(graph, 0, 'int32'), start], { cond, body });
  return graph;
}
