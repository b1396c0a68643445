// Replays the calls of TensorFlow's C API that scripts/fixtures/record_graphs.py made.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { diffNodes } from '../../dist/graph/diff.js';
import { parseTensorName } from '../../dist/graph/names.js';
import { diffAttrValues, diffGraphDefs, Graph } from '../../dist/index.js';
import { attrFromProto } from '../../dist/proto/attr-proto.js';
import { decodeMessage } from '../../dist/proto/codec.js';
import { readRecords } from '../support/scenarios.js';

const recordsOf = (name) => readRecords(new URL(`../fixtures/graphs/${name}.jsonl.gz`, import.meta.url));
const bytesOf = (text) => Buffer.from(text, 'base64');
const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v, k)]));
const sortedNames = (items) => items.map(String).sort();

function describeOperation({ inputs, controlInputs, controlOutputs, outputs }) {
  return {
    inputs: inputs.map(String),
    controlInputs: sortedNames(controlInputs),
    controlOutputs: sortedNames(controlOutputs),
    outputs: outputs.map(({ dtype, shape, consumers }) => ({
      dtype,
      shape,
      consumers: sortedNames(consumers.map(({ operation, index }) => `${operation}:${index}`)),
    })),
  };
}

function describeFunction({ signature: { name, description, inputArg, outputArg, isStateful }, ret }) {
  const args = [inputArg, outputArg].map((list) => list.map((arg) => `${arg.name}: ${arg.type}`));
  return { name, description, args, isStateful, ret };
}

/** Each method makes one call, and checks its result against the recorded one. */
function playerOf(graph) {
  const functions = new Map();
  const node = (name) => graph.operation(name);
  const output = (name) => node(parseTensorName(name).node).outputs[parseTensorName(name).index];
  return {
    add([name, type, inputs, attrs], { device, controlInputs }) {
      const values = mapValues(attrs, (value) => attrFromProto(decodeMessage('AttrValue', bytesOf(value))));
      graph.addOperation(type, inputs.flat().map(output), values, {
        name,
        device,
        controlInputs: controlInputs.map(node),
      });
    },
    setShape: ([name, shape]) => graph.setShape(output(name), shape),
    setHandleData: ([name, specs]) => graph.setHandleData(output(name), specs),
    evaluateConstant: ([name], _, expected) =>
      assert.deepEqual(graph.evaluateConstant(output(name))?.toJS() ?? null, expected),
    importGraphDef([data], options, expected) {
      const results = graph.importGraphDef(bytesOf(data), {
        ...options,
        inputMap: mapValues(options.inputMap ?? {}, (name, key) => (key.startsWith('^') ? node(name) : output(name))),
        controlDependencies: options.controlDependencies?.map(node),
      });
      results.missingInputMappings.sort();
      assert.deepEqual(
        mapValues(results, (items) => items.map(String)),
        expected,
      );
    },
    toFunction([name], { inputs, outputs, operations, ...options }, expected) {
      const ends = { inputs: inputs?.map(output), outputs: outputs?.map(output), operations: operations?.map(node) };
      functions.set(name, graph.toFunction(name, { ...options, ...ends }));
      const [ours, theirs] = [functions.get(name).toFunctionDef(), bytesOf(expected ?? '')].map((bytes) =>
        decodeMessage('FunctionDef', bytes),
      );
      assert.equal(diffNodes(ours.nodeDef, theirs.nodeDef), '');
      assert.deepEqual(describeFunction(ours), describeFunction(theirs));
    },
    addFunction: ([name]) => graph.addFunction(functions.get(name)),
    describe(_, __, { operations, graphDef }) {
      assert.equal(diffGraphDefs(graph.toGraphDef(), bytesOf(graphDef)), '');
      assert.deepEqual(Object.fromEntries(graph.operations.map((op) => [op.name, describeOperation(op)])), operations);
    },
  };
}

for (const { id, steps } of recordsOf('scripts')) {
  describe(id, () => {
    const graph = new Graph();
    const player = playerOf(graph);
    for (const [i, { method, arguments: args, options, result, error }] of steps.entries()) {
      test(`${id}, step ${i}: ${method} gives ${error ?? "TensorFlow's result"}`, () => {
        if (!error) return void player[method](args, options, result);
        const before = graph.toGraphDef();
        assert.throws(() => player[method](args, options), { name: 'StatusError', code: error });
        assert.deepEqual(graph.toGraphDef(), before);
      });
    }
  });
}

test('graphs and attr values are equal just where TensorFlow finds them so', () => {
  for (const [i, { kind, pair, equal }] of recordsOf('comparisons').entries()) {
    const difference = (kind === 'graph' ? diffGraphDefs : diffAttrValues)(...pair.map(bytesOf));
    assert.equal(difference === '', equal, `${kind} pair ${i}: ${difference}`);
  }
});
