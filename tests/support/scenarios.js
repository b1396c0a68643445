// Replays the scenarios that scripts/fixtures/record_sessions.py writes.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { formatShape, isCompatible, mergeShapes } from '../../dist/core/shape.js';
import { parseTensorName } from '../../dist/graph/names.js';
import { Graph, Session, StatusError } from '../../dist/index.js';
import { tensorDifference } from './compare.js';
import { decodeTensor } from './op-cases.js';

export function readRecords(path) {
  const lines = gunzipSync(readFileSync(path)).toString().split('\n');
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

/** `method` is `run` or `runAsync`. `state` holds the session and its latest partial run. */
function perform(state, method, { via, feeds: recorded, fetches, targets }) {
  const { session } = state;
  if (via === 'partialRun') {
    state.partial = session.partialRun({ feeds: recorded, fetches, targets });
    return [];
  }
  const feeds = Object.fromEntries(Object.entries(recorded).map(([name, value]) => [name, decodeTensor(value)]));
  if (via === 'partial') return state.partial[method]({ feeds, fetches });
  if (via === 'run') return session[method]({ feeds, fetches, targets });
  return session.makeCallable({ feeds: Object.keys(feeds), fetches, targets })[method](Object.values(feeds));
}

async function stepDifference(state, method, step, scenario) {
  let results;
  try {
    results = await perform(state, method, step);
  } catch (error) {
    const isDeliberate = error instanceof StatusError && !(error.cause instanceof TypeError);
    if (isDeliberate && error.code === step.error) return null;
    return `got ${error.code} (${error.message}), want ${step.error ?? 'OK'}`;
  }
  if (step.error) return `got OK, want ${step.error}`;
  if (results.length !== step.outputs.length) return `got ${results.length} results, want ${step.outputs.length}`;
  for (const [i, output] of step.outputs.entries()) {
    const difference = tensorDifference(results[i], decodeTensor(output), scenario);
    if (difference) return `${step.fetches[i]}: ${difference}`;
  }
  return null;
}

/** Our static shapes must know all that TensorFlow's do. */
function shapeDifference(graph, name, theirs) {
  const { node, index } = parseTensorName(name);
  const ours = graph.operation(node).outputs[index].shape;
  const knowsAsMuch = isCompatible(ours, theirs) && formatShape(mergeShapes(ours, theirs)) === formatShape(ours);
  return knowsAsMuch ? null : `the shape of ${name}: got ${formatShape(ours)}, want ${formatShape(theirs)}`;
}

export async function replay(scenario, method = 'run', options = {}) {
  const graph = Graph.fromGraphDef(Buffer.from(scenario.graph, 'base64'));
  const differences = Object.entries(scenario.shapes ?? {}).map(([name, shape]) => shapeDifference(graph, name, shape));
  const state = { session: new Session(graph, options) };
  for (const [i, step] of scenario.steps.entries()) {
    const difference = await stepDifference(state, method, step, scenario);
    differences.push(difference && `${method}, step ${i}: ${difference}`);
  }
  state.session.close();
  assert.ok(!differences.some(Boolean), differences.filter(Boolean).join('\n'));
}
