// Runs one program in each way, and compares what comes of them.
import { getHeapStatistics } from 'node:v8';
import { findImplementation } from '../../../dist/kernel/registry.js';
import { tensorDifference } from '../../support/compare.js';
import { firstStrayAccess } from './bounds.js';
import { attempt, checkInferred, Finding, LIMITS, watchForChange } from './checks.js';
import { isFractional, isOpaque } from './values.js';
import { differentiableInputs, runEagerly, runGradients, runInGraph, runKernels, usesFiles } from './ways.js';

/** Garbage counts too, so this is well above the limit. */
const MAX_GROWTH = 40 * LIMITS.memoryBytes;
export const LOOSELY = { tolerance: { rtol: 1e-2, atol: 1e-2 } };

const isLimit = (refusal) => ['RESOURCE_EXHAUSTED', 'DEADLINE_EXCEEDED'].includes(refusal?.code);
const hasKernel = ({ op }) => findImplementation(op).kernel;
export const runsEagerly = ({ op, def }) =>
  (hasKernel({ op }) ?? findImplementation(op).routine) && !def.outputs.some((arg) => arg.isRef);

/** Generated kernels round differently, flush subnormals and order NaNs differently, so odd numbers are not compared. */
const isOrdinaryNumber = (x) => Math.abs(x) >= 1e-5 && Math.abs(x) < 1e4;
export const isOrdinary = (tensor) =>
  !isFractional(tensor.dtype) || tensor.data().every((x) => x === 0 || isOrdinaryNumber(x));
const hasOrdinaryAttrs = ({ def, attrs }) =>
  def.attrs.every(({ name, type }) => type !== 'float' || isOrdinaryNumber(attrs[name] ?? 1));

export const isRepeatable = ({ steps }) =>
  steps.every(({ op }) => !/^(?!Stateless).*(Random|Normal$|Multinomial)|NonDeterministic|Timestamp/.test(op));

function compare(program, inputs, eager, graph) {
  if (!graph.answer || isLimit(eager.refusal)) return;
  if (eager.refusal) throw new Finding(`a graph answers what is refused eagerly: ${eager.refusal.message}`);
  const { outputs, fetches } = graph.answer;
  if (eager.answer.isInferable)
    outputs.forEach((output, i) => checkInferred(output, fetches[i].shape, `${fetches[i].name} of a graph`));
  if (!isRepeatable(program) || !inputs.every(isOrdinary) || !program.steps.every(hasOrdinaryAttrs)) return;
  eager.answer.outputs.forEach((expected, i) => {
    if (isOpaque(expected.dtype) || expected.size > 1e5 || !isOrdinary(expected)) return;
    const difference = tensorDifference(outputs[i], expected, LOOSELY);
    if (difference) throw new Finding(`${fetches[i].name} differs between a graph and eager ops: ${difference}`);
  });
}

function checkBounds(program) {
  let isAnswered = false;
  const stray = firstStrayAccess(() => (isAnswered = attempt('on watched arrays', () => runKernels(program)).answer));
  if (stray && isAnswered) throw new Finding(`it answers after ${stray.message}`, { cause: stray });
}

const canRunEagerly = (program) => program.steps.every(runsEagerly) && !usesFiles(program);

function runEveryWay(program, random) {
  const inputs = program.slots().map(({ list, at }) => list[at]);
  const checkUnchanged = watchForChange(inputs);
  const eager = canRunEagerly(program) && attempt('eagerly', () => runEagerly(program, random));
  const graph = (!eager || random.chance(0.4)) && attempt('in a graph', () => runInGraph(program, random));
  if (eager && graph) compare(program, inputs, eager, graph);
  const { refusal } = eager || graph;
  if (!refusal && program.steps.every(hasKernel)) checkBounds(program);
  if (eager.answer && differentiableInputs(program).length && random.chance(0.5))
    attempt('in a gradient', () => runGradients(program, random));
  checkUnchanged();
  return refusal;
}

/** `Print` and `PrintV2` write to the process's own streams. */
function silently({ op }, work) {
  if (!op.startsWith('Print')) return work();
  const streams = [process.stdout, process.stderr];
  for (const stream of streams) stream.write = () => true;
  try {
    return work();
  } finally {
    for (const stream of streams) delete stream.write;
  }
}

function bytesInUse() {
  const statistics = getHeapStatistics();
  return statistics.used_heap_size + statistics.external_memory;
}

/** Gives the refusal, if there was one. Throws a finding. */
export function examine(program, random) {
  const before = bytesInUse();
  const refusal = silently(program, () => runEveryWay(program, random));
  const growth = bytesInUse() - before;
  if (growth > MAX_GROWTH) throw new Finding(`${growth} bytes were allocated, past the limit`);
  return refusal;
}

/** Runs a program in the cheapest way alone. Gives the refusal, if there was one. */
export function tryOnce(program, random) {
  const run = () => (program.steps.every(hasKernel) ? runKernels(program) : runInGraph(program, random));
  return silently(program, () => attempt('on a valid call', run).refusal);
}
