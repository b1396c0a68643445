// The ways to run a program. Each gives the program's answer, or throws.
import { checkDeadline, metered } from '../../../dist/core/meter.js';
import { chosenLimits, setDefaultLimits } from '../../../dist/core/limits.js';
import { executeOp, GradientTape, Graph, Session, Tensor, trace } from '../../../dist/index.js';
import { BoundOp } from '../../../dist/kernel/bound-op.js';
import { ResourceStore } from '../../../dist/kernel/resources.js';
import { inferOutputs, shapeInputOf } from '../../../dist/kernel/shapes.js';
import { Sandbox } from '../../../dist/platform/sandbox.js';
import { attempt, checkInferred, checkSound, LIMITS } from './checks.js';
import { fetched, interpret } from './program.js';
import { emptyScratchFolder } from './scratch.js';
import { hugeDimension, isFractional, isOpaque } from './values.js';

/** Eager ops may reach any file, so these run only where a sandbox holds them. */
export const usesFiles = ({ steps }) => steps.some(({ op }) => /File(s|V2)?$|^(Save|Restore|MergeV2|PrintV2)/.test(op));

const allowed = (program) => (usesFiles(program) ? { write: [emptyScratchFolder()] } : {});

function withinLimits(work) {
  const outer = chosenLimits();
  // A trace runs in a session of its own, which takes these.
  setDefaultLimits(LIMITS);
  try {
    return metered('the case', work);
  } finally {
    setDefaultLimits(outer);
  }
}

const blurred = (random, shape) => (random.chance(0.2) ? null : shape.map((size) => (random.chance(0.3) ? -1 : size)));

const enlarged = (random, shape) => shape && shape.map((size) => (random.chance(0.5) ? hugeDimension(random) : size));

/**
 * As in TensorFlow, an attr or input of these states a shape or a rank, which inference believes and the kernel does not
 * check.
 */
const TAKES_SHAPES_ON_TRUST =
  /(If|Case|While|VarHandleOp|OptionalGetValue|SymbolicGradient)$|^TensorList(GetItem|PopBack)|^TensorArrayGrad|^FusedBatchNorm/;

/**
 * The shape function sees all of the inputs, and then a random part. What it infers must fit `outputs`, unless it would
 * have refused the inputs had it known them. Says whether that could be checked.
 */
function checkShapeFunction(random, op, inputs, outputs) {
  const partly = inputs.map((input) =>
    random.chance(0.4) ? input : { dtype: input.dtype, shape: blurred(random, input.shape) },
  );
  const [full, partial] = [inputs, partly].map(
    (known) => attempt('in a shape function', () => inferOutputs(op, known.map(shapeInputOf))).answer,
  );
  // A model may declare any shape for a placeholder, at no cost.
  const vast = partly.map((input) =>
    input instanceof Tensor ? input : { ...input, shape: enlarged(random, input.shape) },
  );
  attempt('in a shape function', () => inferOutputs(op, vast.map(shapeInputOf)));
  if (!outputs || !full || TAKES_SHAPES_ON_TRUST.test(op.type)) return false;
  for (const inferred of [full, partial ?? []])
    inferred.forEach(({ shape }, i) => checkInferred(outputs[i], shape, `output ${i} of ${op.type}`));
  return true;
}

let eagerRuns = 0;

/** Eager resources last as long as the process, so each run names its own. */
function eagerly() {
  const suffix = `_${eagerRuns++}`;
  return ({ op }, inputs, attrs) =>
    executeOp(op, inputs, attrs.shared_name ? { ...attrs, shared_name: attrs.shared_name + suffix } : attrs);
}

export function runEagerly(program, random) {
  const execute = eagerly();
  let isInferable = true;
  const apply = (step, inputs, attrs) => {
    const { answer: outputs, refusal } = attempt('eagerly', () => execute(step, inputs, attrs));
    outputs?.forEach((output, i) => checkSound(output, `output ${i} of ${step.op}`));
    const op = BoundOp.of(
      step.op,
      inputs.map((input) => input.dtype),
      attrs,
    );
    if (!checkShapeFunction(random, op, inputs, outputs)) isInferable = false;
    if (refusal) throw refusal;
    return outputs;
  };
  const outputs = withinLimits(() => fetched(interpret(program, apply)));
  return { outputs, isInferable };
}

/** The plain kernels and nothing else. */
export function runKernels(program) {
  const files = new Sandbox(allowed(program));
  const environment = {
    resources: new ResourceStore(),
    stepResources: new ResourceStore(),
    files,
    frameKey: '',
    checkDeadline,
  };
  const apply = ({ op }, inputs, attrs) =>
    BoundOp.of(
      op,
      inputs.map((input) => input.dtype),
      attrs,
    ).compute(inputs, environment);
  return withinLimits(() => interpret(program, apply));
}

/** Each step waits for the one before. `lift(add, tensor)` gives the output that stands for a tensor. */
export function graphOf(program, lift) {
  const graph = new Graph();
  const add = (...call) => graph.addOperation(...call).outputs[0];
  const targets = [];
  const apply = ({ op }, inputs, attrs) => {
    const controlInputs = targets.slice(-1).filter(({ type }) => !type.endsWith('NextIteration'));
    targets.push(graph.addOperation(op, inputs, attrs, { controlInputs }));
    return targets.at(-1).outputs;
  };
  const fetches = fetched(interpret(program, apply, (tensor) => lift(add, tensor)));
  return { graph, fetches, targets: targets.filter(({ type }) => !type.endsWith('Enter')) };
}

/** Some inputs are constants, and the others are fed to placeholders whose shapes are partly known. */
export function runInGraph(program, random) {
  const feeds = {};
  const constantShare = random.pick([0, 0.5, 1]);
  const lift = (add, value) => {
    const { dtype, shape } = value;
    if (!isOpaque(dtype) && random.chance(constantShare)) return add('Const', [], { dtype, value });
    const placeholder = add('Placeholder', [], { dtype, shape: blurred(random, shape) });
    feeds[placeholder.name] = value;
    return placeholder;
  };
  const { graph, fetches, targets } = withinLimits(() => graphOf(program, lift));
  const session = new Session(graph, { limits: LIMITS, allow: allowed(program) });
  try {
    const outputs = session.run({ feeds, fetches, targets });
    outputs.forEach((output, i) => checkSound(output, `${fetches[i].name} of a graph`));
    return { outputs, fetches };
  } finally {
    session.close();
  }
}

function gradientsOf(compute, sources) {
  const tape = new GradientTape();
  tape.watch(sources);
  const targets = tape.record(compute).filter(({ dtype }) => isFractional(dtype));
  return tape.gradient(targets, sources).filter(Boolean);
}

export const differentiableInputs = (program) => [
  ...new Set(program.slots().flatMap(({ list, at }) => (isFractional(list[at].dtype) ? list[at] : []))),
];

/** First or second derivatives, on a tape or in a trace whose shapes are partly known. */
export function runGradients(program, random) {
  const sources = differentiableInputs(program);
  const isSecond = random.chance(0.25);
  const differentiate = (given) => {
    const lift = (tensor) => given[sources.indexOf(tensor)] ?? tensor;
    const first = () => gradientsOf(() => fetched(interpret(program, eagerly(), lift)), given);
    return isSecond ? gradientsOf(first, given) : first();
  };
  const named = (items) => Object.fromEntries(items.map((item, i) => [`x${i}`, item]));
  const traced = () => {
    const specs = sources.map(({ dtype, shape }) => ({ dtype, shape: blurred(random, shape) }));
    const signature = trace(named(specs), (inputs) => named(differentiate(Object.values(inputs))));
    return Object.values(signature(named(sources)));
  };
  const gradients = withinLimits(() => (random.chance(0.15) ? traced() : differentiate(sources)));
  for (const gradient of gradients) if (gradient instanceof Tensor) checkSound(gradient, 'a gradient');
}
