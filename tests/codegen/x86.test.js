import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { Builder, at } from '../../dist/codegen/builder.js';
import { NONE, memory } from '../../dist/codegen/machine/operands.js';
import { tanh } from '../../dist/codegen/vector-math.js';
import { Assembler, ZEROING } from '../../dist/codegen/x86/assembler.js';
import { generateMachineCode } from '../../dist/codegen/x86/generate.js';
import { INT, VECTOR } from '../../dist/codegen/x86/opcodes.js';
import { disassemble as objdump } from '../support/disassemble.js';
import { seededRandom } from '../support/random.js';

const hasObjdump = /i386:x86-64/.test(spawnSync('objdump', ['--help'], { encoding: 'utf8' }).stdout);
const options = { skip: !hasObjdump && 'needs GNU objdump for x86-64' };
const INT_NAMES = 'rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15'.split(' ');

function disassemble(bytes) {
  return objdump('objdump', ['-m', 'i386:x86-64', '-M', 'intel'], bytes).map(({ address, text }) => ({
    address,
    text: text
      .replace(/\w+ PTR |\+0x0(?=\])|\{1to16\}/g, (part) => (part[0] === '{' ? part : ''))
      .replace(/DWORD BCST (.*\])/, '$1{1to16}'),
  }));
}

/** Gives a memory operand and how objdump spells it. */
function randomMemory({ int, pick, chance }, broadcast = false) {
  const [base, index] = [int(0, 15), chance(0.5) ? NONE : pick([0, 3, 5, 8, 12, 13, 15])];
  const offset = pick([0, 4, -4, 124, 128, -128, 508, 512, 64 * 127, 64 * 128, -64 * 128, 100_000]);
  const displacement = offset === 0 ? '' : `${offset < 0 ? '-' : '+'}0x${Math.abs(offset).toString(16)}`;
  const text = `[${INT_NAMES[base]}${index === NONE ? '' : `+${INT_NAMES[index]}*1`}${displacement}]`;
  return [memory(base, offset, index, broadcast), broadcast ? `${text}{1to16}` : text];
}

const THREE_OPERANDS = Object.keys(VECTOR).filter((name) =>
  /^v(p?(add|sub|mul|div|min|max)|and|or|xor|fmadd)/.test(name),
);

for (const [name, lanes, vectorRegisters, prefix] of [
  ['avx2', 8, 16, 'ymm'],
  ['avx512', 16, 32, 'zmm'],
]) {
  test(`${name}: objdump reads back what was encoded`, options, () => {
    const random = seededRandom(lanes);
    const assembler = new Assembler(4 * lanes);
    const expected = [];
    for (let i = 0; i < 1000; i++) {
      const mnemonic = random.pick(THREE_OPERANDS);
      const [first, second, third] = [0, 1, 2].map(() => random.int(0, vectorRegisters - 1));
      const [last, text] = random.chance(0.3)
        ? [third, prefix + third]
        : randomMemory(random, lanes === 16 && random.chance(0.3) && !mnemonic.endsWith('pd'));
      const mask = lanes === 16 ? random.int(0, 7) : 0;
      assembler.vector(VECTOR[mnemonic], first, second, last, NONE, mask && mask | ZEROING);
      expected.push(`${mnemonic} ${prefix}${first}${mask ? `{k${mask}}{z}` : ''},${prefix}${second},${text}`);

      const intMnemonic = random.pick(['movsxd', 'lea', 'sub', 'cmp', 'imul', 'cmovg']);
      const [operand, operandText] = randomMemory(random);
      assembler.int(INT[intMnemonic], first & 15, operand);
      expected.push(`${intMnemonic} ${INT_NAMES[first & 15]},${operandText}`);
    }
    const lines = disassemble(assembler.finish());
    expected.forEach((text, i) => assert.equal(lines[i].text, text));
  });

  test(
    `${name}: doubles are converted from and to half a vector, and none is read as a broadcast word`,
    options,
    () => {
      const b = new Builder({ name, lanes, vectorRegisters });
      const word = () => b.broadcast(at(b.args));
      const sum = b.binary('addDouble', b.binary('multiplyDouble', b.unary('widen', word()), word()), b.float(1));
      b.store(at(b.args), b.unary('narrow', b.unary('sqrtDouble', sum)));
      const half = lanes === 16 ? 'ymm' : 'xmm';
      assert.deepEqual(
        disassemble(generateMachineCode(b.finish(), lanes))
          .filter(({ text }) => /^v\w*pd/.test(text))
          .map(({ text }) =>
            text
              .replace(/(?<=mm)\d+/g, '')
              .replaceAll(prefix, 'whole')
              .replaceAll(half, 'half'),
          ),
        [
          'vcvtps2pd whole,half',
          'vmulpd whole,whole,whole',
          'vaddpd whole,whole,whole',
          'vsqrtpd whole,whole',
          'vcvtpd2ps half,whole',
        ],
      );
    },
  );

  test(`${name}: an inner loop that fits has no spill or move, whatever is around it`, options, () => {
    const b = new Builder({ name, lanes, vectorRegisters, hasFusedMultiplyAdd: true });
    const [rows, columns] = [6, lanes / 4];
    const outputs = Array.from({ length: 20 }, (_, slot) => b.argument(slot));
    const passing = outputs.map((output) => b.load(at(output)));
    b.repeat(b.tile, () => {
      const sums = Array.from({ length: rows * columns }, () => b.unary('move', b.float(0)));
      b.repeat(9, () => {
        const [left, right] = [b.argument(20), b.argument(21)];
        b.repeat(64, () => {
          const weights = Array.from({ length: columns }, (_, column) => b.load(at(right, 4 * lanes * column)));
          for (let row = 0; row < rows; row++) {
            const x = b.broadcast(at(left, 256 * row));
            weights.forEach((weight, column) =>
              b.multiplyAdd(x, weight, sums[row * columns + column], sums[row * columns + column]),
            );
          }
          b.advance(left, 4);
          b.advance(right, 4 * lanes * columns);
        });
      });
      sums.forEach((sum, i) => b.store(at(outputs[i % 20], 4 * lanes), tanh(b, b.binary('add', sum, passing[i % 20]))));
    });
    const lines = disassemble(generateMachineCode(b.finish(), lanes));
    const end = lines.findIndex(({ text }) => text.startsWith('jne'));
    const head = Number(lines[end].text.split(' ')[1]);
    const loop = lines.slice(0, end).filter(({ address }) => address >= head);
    const row = ['vbroadcastss', ...Array(columns).fill('vfmadd231ps')];
    assert.equal(head % 32, 0);
    assert.deepEqual(
      loop.map(({ text }) => text.split(' ')[0]),
      [...Array(columns).fill('vmovups'), ...Array(rows).fill(row).flat(), 'lea', 'lea', 'dec'],
    );
    assert.ok(loop.every(({ text }) => !text.includes('rsp')));
  });
}
