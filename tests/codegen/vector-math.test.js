import assert from 'node:assert/strict';
import { test } from 'node:test';
import { openBackend } from '../../dist/codegen/backends.js';
import { Builder, at } from '../../dist/codegen/builder.js';
import * as vectorMath from '../../dist/codegen/vector-math.js';
import { TESTED_BACKENDS } from '../support/backends.js';
import { seededRandom } from '../support/random.js';

const SAMPLES = Number(process.env.VECTOR_MATH_SAMPLES ?? 8000);
const SMALLEST_NORMAL = 2 ** -126;

function erf(x) {
  if (Math.abs(x) >= 2) return Math.sign(x) * (1 - erfc(Math.abs(x)));
  let sum = x;
  for (let n = 1, term = x; n < 40; n++) sum += term *= (2 * x * x) / (2 * n + 1);
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

function erfc(x) {
  if (!(x >= 2)) return 1 - erf(x);
  let fraction = x;
  for (let n = 60; n > 0; n--) fraction = x + n / 2 / fraction;
  return Math.exp(-x * x) / Math.sqrt(Math.PI) / fraction;
}

/** Each has its reference, and the most that it may be off, in units of the last place. */
const FUNCTIONS = {
  exp: [Math.exp, 3],
  boundedExp: [Math.exp, 3],
  expm1: [Math.expm1, 3],
  log: [Math.log, 2],
  log1p: [Math.log1p, 2],
  tanh: [Math.tanh, 4],
  sigmoid: [(x) => 1 / (1 + Math.exp(-x)), 4],
  erf: [erf, 7],
  erfc: [erfc, 9],
  sin: [Math.sin, 4],
  cos: [Math.cos, 4],
  pow: [(x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y), 6],
};

const EDGES = [
  0,
  SMALLEST_NORMAL,
  1e-20,
  0.5,
  1 - 2 ** -24,
  1,
  1 + 2 ** -23,
  2,
  3,
  4.5,
  10,
  87.3365,
  88.72283,
  88.72284,
];
const SPECIALS = [...EDGES, 104, 2 ** 24 - 1, 2 ** 31, 3.4028234e38, Infinity, NaN].flatMap((x) => [x, -x]);

const isWave = (name) => name === 'sin' || name === 'cos';

function argumentsFor(name) {
  const { float, pick, int } = seededRandom(1);
  const anywhere = () => pick([1, -1]) * 2 ** float(-126, 128);
  const sample = pick.bind(null, [anywhere, () => float(-1, 2), () => float(-10, 10), () => float(-90, 90)]);
  const xs = Array.from({ length: SAMPLES }, () => Math.fround(sample()()));
  if (isWave(name)) xs.push(...Array.from({ length: 2000 }, (_, i) => (i * Math.PI) / 2));
  if (name !== 'pow') return [...SPECIALS, ...xs].filter((x) => name !== 'boundedExp' || !(x > 88)).map((x) => [x, 0]);
  const exponentFor = (x) => pick([int(-9, 9), anywhere(), float(-90, 90) / Math.log(Math.abs(x))]);
  return [...SPECIALS.flatMap((x) => SPECIALS.map((y) => [x, y])), ...xs.map((x) => [x, exponentFor(x)])];
}

function evaluate(backend, compute, pairs) {
  const { lanes } = backend.target;
  const length = Math.ceil(pairs.length / lanes) * lanes;
  const block = backend.allocate(8 * length);
  const floats = new Float32Array(block.words.buffer, block.words.byteOffset, 2 * length);
  pairs.forEach((pair, i) => ([floats[i], floats[length + i]] = pair));
  const b = new Builder(backend.target);
  b.repeat(length / lanes, () => {
    b.store(at(b.args), compute(b, b.load(at(b.args)), b.load(at(b.args, 4 * length))));
    b.advance(b.args, 4 * lanes);
  });
  const kernel = backend.compile(b.finish());
  backend.run(kernel, block.address, 1);
  const results = floats.slice(0, pairs.length);
  kernel.free();
  block.free();
  return results;
}

function unitsOff(actual, exact) {
  if (Object.is(actual, Math.fround(exact))) return 0;
  if (exact === 0 || !Number.isFinite(exact) || Number.isNaN(actual)) return Infinity;
  const flushesBelow = SMALLEST_NORMAL * (1 + 2 ** -20);
  if (Math.abs(exact) < flushesBelow && Math.abs(actual) < flushesBelow) return 0;
  const finite = (x) => Math.max(-(2 ** 128), Math.min(x, 2 ** 128));
  return Math.abs(finite(actual) - finite(exact)) / 2 ** (Math.min(Math.floor(Math.log2(Math.abs(exact))), 127) - 23);
}

const backends = TESTED_BACKENDS.map((name) => openBackend(name, 1));

for (const [name, [reference, tolerance]] of Object.entries(FUNCTIONS)) {
  test(`${name} is within ${tolerance} ulp on every target`, (t) => {
    const pairs = argumentsFor(name).map((pair) => pair.map(Math.fround));
    const exact = pairs.map(([x, y]) => reference(x, y));
    for (const backend of backends) {
      const results = evaluate(backend, vectorMath[name], pairs);
      // Where floats are over a radian apart, the units of a wave are those of its crest.
      const isCoarse = (x) => isWave(name) && Number.isFinite(x) && Math.abs(x) >= 2 ** 24;
      const errors = exact.map((value, i) =>
        isCoarse(pairs[i][0]) ? Math.abs(results[i] - value) * 2 ** 24 : unitsOff(results[i], value),
      );
      const worst = errors.reduce((best, error, i) => (error > errors[best] ? i : best), 0);
      const report = `${backend.target.name}: ${name}(${pairs[worst]}) = ${results[worst]}, ${errors[worst]} ulp off`;
      t.diagnostic(report);
      assert.ok(errors[worst] <= tolerance, report);
    }
  });
}

test('functions that level off reach their limits exactly', () => {
  const pairs = [-Infinity, -1e4, 1e4, Infinity].map((x) => [x, 0]);
  const limits = {
    tanh: [-1, 1],
    erf: [-1, 1],
    erfc: [2, 0],
    sigmoid: [0, 1],
    exp: [0, Infinity],
    expm1: [-1, Infinity],
  };
  for (const backend of backends)
    for (const [name, [low, high]] of Object.entries(limits))
      assert.deepEqual([...evaluate(backend, vectorMath[name], pairs)], [low, low, high, high], name);
});
