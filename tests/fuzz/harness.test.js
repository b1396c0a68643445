// The fuzzer must notice each kind of fault that it claims to.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Tensor } from '../../dist/index.js';
import { implementOp } from '../../dist/kernel/registry.js';
import { runSlice } from '../../scripts/fuzz/slice.mjs';
import { Tally } from '../../scripts/fuzz/tally.mjs';
import { seededRandom } from '../support/random.js';
import { examine } from './ops/case.js';
import { Program } from './ops/program.js';
import { floats } from './ops/values.js';

async function casesOf(body, options) {
  const module = `data:text/javascript,${encodeURIComponent(`export async function runCase(seed) { ${body} }`)}`;
  const cases = [];
  await runSlice({ module, firstSeed: 5, ms: 60_000, ...options }, (result) => cases.push(result));
  return cases;
}

test('a run goes on after a finding, and blames a crash on the case that was running', async () => {
  const cases = await casesOf(`
    if (seed === 6 || seed === 7) throw new Error('wrong at ' + seed);
    if (seed === 9) process.kill(process.pid, 'SIGKILL');
    return 'answered';`);
  assert.deepEqual(
    cases.map(({ seed, outcome }) => [seed, outcome]),
    [
      [5, 'answered'],
      [6, undefined],
      [7, undefined],
      [8, 'answered'],
      [9, undefined],
    ],
  );
  const tally = new Tally();
  assert.deepEqual(
    cases.map((result) => tally.add('t', result)),
    [false, true, false, false, true],
  );
  assert.match(
    String(tally),
    /^2 x t: Error: wrong at # \(--replay t:6\)\n1 x t: crash \((SIGKILL|exit code 1)\).*t:9/,
  );
  assert.match(String(tally), /t +FINDING +3\nt +answered +2/);
});

test('a case that never ends is a finding', async () => {
  const [{ seed, finding }] = await casesOf('for (;;);', { caps: { cpuSeconds: 0.05 } });
  assert.equal(seed, 5);
  assert.match(finding, /^hang/);
});

test("each flaw of a kernel's answer is a finding", () => {
  let kernel;
  // Millrace lacks this op, which takes one tensor and gives one.
  implementOp('DebugGradientIdentity', { shape: ({ inputs }) => [inputs[0].shape], kernel: (_, [x]) => [kernel(x)] });
  const run = () => {
    const program = new Program('DebugGradientIdentity');
    program.add(program.op, [floats(2)]);
    return examine(program, seededRandom(1));
  };
  const flaws = [
    [(x) => x.absent.length, /INTERNAL eagerly/],
    [() => floats(3), /was inferred/],
    [(x) => Tensor.wrap('float32', x.shape, new Float64Array(2)), /is a Float64Array/],
    [
      (x) => Tensor.wrap('float32', x.shape, Float32Array.of(x.elements[1], x.elements[2])),
      /a read at 2 in an array of 2/,
    ],
    [(x) => (x.elements.fill(7), x), /input 0 was changed/],
  ];
  for (const [flawed, message] of flaws) {
    kernel = flawed;
    assert.throws(run, message);
  }
  kernel = (x) => x;
  assert.equal(run(), undefined);
});
