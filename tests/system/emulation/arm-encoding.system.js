import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Assembler } from '../../../dist/codegen/arm/assembler.js';
import { generateArmCode } from '../../../dist/codegen/arm/generate.js';
import { ACCESS, INT, LANE, UNARY, VECTOR } from '../../../dist/codegen/arm/opcodes.js';
import { memory } from '../../../dist/codegen/machine/operands.js';
import { disassemble } from '../../support/disassemble.js';
import { randomKernel } from '../../support/random-kernel.js';
import { seededRandom } from '../../support/random.js';

const linesOf = (bytes) => disassemble('aarch64-linux-gnu-objdump', ['-m', 'aarch64'], bytes).map(({ text }) => text);

const mnemonicOf = (name) => name.replace(/[A-Z].*/, '');
const lanesOf = (name) => (/(Pairs|Doubles)$/.test(name) ? '2d' : '4s');
const CONVERSIONS = { fcvtl: ['2d', '2s'], fcvtn: ['2s', '2d'] };

test('objdump reads back what was encoded', () => {
  const { int, pick, shuffled } = seededRandom(1);
  const assembler = new Assembler();
  const expected = [];
  for (let i = 0; i < 1000; i++) {
    const [d, n, m] = shuffled([...Array(31).keys()]);
    const name = pick(Object.keys(VECTOR));
    const shape = /^(and|orr|eor|b)/.test(name) ? '16b' : lanesOf(name);
    assembler.emit(VECTOR[name], d, n, m);
    const last = name === 'fmlaByLane' ? 's[0]' : shape;
    expected.push(`${mnemonicOf(name)} v${d}.${shape}, v${n}.${shape}, v${m}.${last}`);

    const unary = pick(Object.keys(UNARY));
    assembler.emit(UNARY[unary], d, n);
    const [to, from] = CONVERSIONS[unary] ?? [lanesOf(unary), lanesOf(unary)];
    expected.push(`${mnemonicOf(unary)} v${d}.${to}, v${n}.${from}`);

    const scalar = pick(['add', 'sub', 'subs', 'orr', 'mul', 'udiv']);
    assembler.emit(INT[scalar], d, n, m);
    expected.push(`${scalar} x${d}, x${n}, x${m}`);

    const access = pick(Object.keys(ACCESS).filter((key) => key !== 'prfm'));
    const [, mnemonic, size = 'X'] = /([a-z]+)([A-Z])?/.exec(access);
    const start = `${mnemonic} ${size.toLowerCase()}${d}, [x${n}`;
    const [scaled, negative] = [ACCESS[access].bytes * int(1, 4095), -int(1, 256)];
    for (const address of [memory(n, scaled), memory(n, negative), memory(n, 0, m)])
      assembler.access(ACCESS[access], d, address);
    expected.push(`${start}, #${scaled}]`, `${start.replace('r', 'ur')}, #${negative}]`, `${start}, x${m}]`);

    const [single, lane] = [pick(['ld1', 'st1']), int(0, 3)];
    assembler.accessLane(LANE[single], d, memory(n), lane);
    expected.push(`${single} {v${d}.s}[${lane}], [x${n}]`);
  }
  assert.deepEqual(linesOf(assembler.finish()), expected);
});

test("kernels restore the caller's registers, and leave the platform's alone", () => {
  const KEPT = /\b(x(19|2\d|30)|[vqds]([89]|1[0-5]))\b/g;
  const keptIn = (lines) =>
    new Set(
      lines
        .join()
        .replace(/\b[vqs](?=\d)/g, 'd')
        .match(KEPT),
    );
  const used = new Set();
  for (let seed = 0; seed < 30; seed++) {
    const listing = linesOf(generateArmCode(randomKernel(seededRandom(seed), { lanes: 4 })));
    const lines = listing.slice(0, listing.indexOf('ret'));
    const [saves, restores] = ['stp', 'ldp'].map((name) =>
      lines.filter((line) => line.startsWith(name)).map((line) => line.slice(4)),
    );
    assert.deepEqual(restores, saves);
    assert.deepEqual(keptIn(lines), keptIn(saves));
    assert.doesNotMatch(lines.join(), /\bx18\b|\.inst/);
    for (const register of keptIn(lines.filter((line) => !/^(stp|ldp)/.test(line)))) used.add(register);
  }
  assert.equal(used.size, 20);
});
