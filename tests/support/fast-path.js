// Runs graphs on each back end, and compares them with the plain path.
import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { createOptimizer } from '../../dist/compiler/index.js';
import { fromNumbers, numbersOf } from '../../dist/core/values.js';
import * as tf from '../../dist/index.js';
import { openWithWorkers, TESTED_BACKENDS } from './backends.js';

const GUARD_WORDS = 64;
/** A NaN that no arithmetic makes, so that reading unwritten memory shows in the results. */
const POISON = 0x7fdead01;

function assertUntouched(guards) {
  assert.ok(
    guards.every((guard) => guard.every((word) => word === POISON)),
    'a guard was written',
  );
}

/** Lends all but the smallest arrays, so that most cases have both kinds. `guards` gets those of the last few outputs. */
const guardedLender = (lender, guards) => ({
  ...lender,
  leastBytes: 512,
  allocate(byteLength) {
    const bytes = lender.allocate(4 * Math.ceil(byteLength / 4) + 8 * GUARD_WORDS);
    const words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4).fill(POISON);
    guards.unshift(words.subarray(0, GUARD_WORDS), words.subarray(-GUARD_WORDS));
    guards.splice(8);
    return bytes.subarray(4 * GUARD_WORDS, 4 * GUARD_WORDS + byteLength);
  },
});

/** Surrounds every block with guard regions, which are checked when it is freed, and counts what is alive. */
function guarded(backend) {
  const alive = new Set();
  const lentGuards = [];
  const track = (resource, check) => {
    alive.add(resource);
    return () => {
      assert.ok(alive.delete(resource), 'freed twice');
      check?.();
      resource.free();
    };
  };
  return {
    target: backend.target,
    threads: backend.threads,
    alive,
    lender: backend.lender && guardedLender(backend.lender, lentGuards),
    allocate(byteLength) {
      const length = Math.ceil(byteLength / 4);
      const block = backend.allocate(4 * (length + 2 * GUARD_WORDS));
      block.words.fill(POISON);
      const guards = [block.words.subarray(0, GUARD_WORDS), block.words.subarray(GUARD_WORDS + length)];
      const check = () => assertUntouched([...guards, ...lentGuards]);
      const words = block.words.subarray(GUARD_WORDS, GUARD_WORDS + length);
      return { address: block.address + 4 * GUARD_WORDS, byteLength, words, free: track(block, check) };
    },
    compile(code) {
      const kernel = backend.compile(code);
      return { kernel, free: track(kernel) };
    },
    chain(links) {
      const { kernel, args } = backend.chain(links.map((link) => ({ ...link, kernel: link.kernel.kernel })));
      return { kernel: { kernel, free() {} }, args };
    },
    run: ({ kernel }, ...rest) => backend.run(kernel, ...rest),
    runInTurn: (calls, tiles) =>
      backend.runInTurn(
        calls.map((call) => ({ ...call, kernel: call.kernel.kernel })),
        tiles,
      ),
    settle: backend.settle,
  };
}

export const BACKENDS = TESTED_BACKENDS.map((name) => guarded(openWithWorkers(name, 2)));

export const plainSession = (graph) => new tf.Session(graph, { optimizer: () => undefined });

/** Spoils each buffer that is given back, so that a later read of it shows. `recycled` gets them all. */
export function poisoningOptimizer(resolve, backend, recycled = []) {
  const optimizer = createOptimizer(resolve, backend);
  const { loops } = optimizer;
  const recycle = loops?.recycle.bind(loops);
  if (loops) {
    loops.recycle = (buffer) => {
      new Int32Array(buffer, 0, buffer.byteLength >> 2).fill(POISON);
      recycled.push(buffer);
      recycle(buffer);
    };
  }
  return optimizer;
}

export const compiledSession = (graph, backend) =>
  new tf.Session(graph, { optimizer: (resolve) => poisoningOptimizer(resolve, backend) });

/** Gives the results, and the steps that made them. */
export function observedRun(session, request) {
  const steps = [];
  return { steps, results: session.run({ ...request, observe: (step) => steps.push(step) }) };
}

const TRIVIAL_OPS = new Set(['Const', 'Identity', 'NoOp', 'VarHandleOp']);
export const plainOps = (steps) =>
  steps.filter((step) => !step.compiled && !TRIVIAL_OPS.has(step.kind)).map((step) => step.kind);

/** Floats may differ by rounding, relative to the largest finite value. NaN and infinities must agree. */
export function assertSameTensor(actual, expected, label, tolerance = 1e-5) {
  assert.deepEqual([actual.dtype, actual.shape], [expected.dtype, expected.shape], label);
  if (expected.dtype !== 'float32') return assert.deepEqual(actual.data(), expected.data(), label);
  const [got, want] = [actual, expected].map(numbersOf);
  const scale = want.reduce((most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most), 1);
  const at = want.findIndex((value, i) => !(Object.is(got[i], value) || Math.abs(got[i] - value) <= tolerance * scale));
  assert.equal(at, -1, `${label}: element ${at} is ${got[at]}, and should be ${want[at]}`);
}

/** A graph under construction, with the values to feed it. */
export class Sketch {
  graph = new tf.Graph();
  feeds = {};
  notes = [];

  constructor(random) {
    this.random = random;
  }

  ops(type, inputs = [], attrs = {}, options = {}) {
    const name = `n${this.notes.length}`;
    const shown = inputs.map((input) => (input.name ? `${input.name}[${input.shape}]` : JSON.stringify(input)));
    this.notes.push(
      type === 'Const' || type === 'Placeholder'
        ? ''
        : `${name}=${type}(${shown}) ${inspect(attrs, { depth: 1, breakLength: Infinity })}; `,
    );
    const outputs = inputs.map((input) =>
      input.operation ? input : this.constant(tf.tensor(input, { dtype: 'int32' })),
    );
    return this.graph.addOperation(type, outputs, attrs, { name, ...options });
  }

  /** Plain numbers and arrays among the inputs are int32 constants. */
  op(type, inputs, attrs, options) {
    return this.ops(type, inputs, attrs, options).outputs[0];
  }

  constant(value) {
    return this.op('Const', [], { value, dtype: value.dtype });
  }

  fed(value, shape = value.shape) {
    const output = this.op('Placeholder', [], { dtype: value.dtype, shape });
    this.feeds[output.name] = value;
    return output;
  }

  values(shape, next = () => this.random.float(-2, 2), dtype = 'float32') {
    return fromNumbers(dtype, shape, Array.from({ length: shape.reduce((a, b) => a * b, 1) }, next));
  }

  /** Random floats, fed. */
  input(shape, next) {
    return this.fed(this.values(shape, next));
  }

  /** Random floats, fed or constant. */
  weights(shape, next) {
    return this.random.chance(0.5) ? this.input(shape, next) : this.constant(this.values(shape, next));
  }

  /** Checks `outputs` on every back end. No op may be left to the plain path, unless `allowPlain`. */
  check(outputs, { allowPlain = false, tolerance } = {}) {
    const request = { feeds: this.feeds, fetches: outputs.map((output) => output.name) };
    const expected = plainSession(this.graph).run(request);
    const seen = [];
    for (const backend of BACKENDS) {
      const label = `${backend.target.name}: ${this.notes.join('')}`;
      const session = compiledSession(this.graph, backend);
      const { results, steps } = observedRun(session, request);
      session.close();
      if (!allowPlain) assert.deepEqual(plainOps(steps), [], label);
      expected.forEach((tensor, i) =>
        assertSameTensor(results[i], tensor, `${request.fetches[i]} on ${label}`, tolerance),
      );
      seen.push(steps);
    }
    return seen[0];
  }
}

/** How many times as many cases the property tests draw, and the seed that they start from. */
export const EFFORT = Number(process.env.MILLRACE_TEST_EFFORT ?? 1);
export const SEED = Number(process.env.MILLRACE_TEST_SEED ?? 1);
