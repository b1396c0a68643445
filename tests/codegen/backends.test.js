import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { MAX_TILES } from '../../dist/codegen/backend.js';
import { availableBackends, openBackend } from '../../dist/codegen/backends.js';
import { Builder, at } from '../../dist/codegen/builder.js';
import { Heap } from '../../dist/codegen/wasm/heap.js';
import { writeAddress } from '../../dist/compiler/program/workspace.js';
import { mapPages, pageBytes, unmapPages } from '../../dist/platform/native.js';
import { openWithWorkers } from '../support/backends.js';
import { longKernel } from '../support/edge-kernels.js';
import { seededRandom } from '../support/random.js';
import { runScript } from '../support/run-script.js';

const NAMES = availableBackends();
const NATIVE = NAMES.filter((name) => name !== 'wasm');

const areApart = (a, b) => a.address >= b.address + b.byteLength || b.address >= a.address + a.byteLength;

const mappings = () => [...readFileSync('/proc/self/maps', 'utf8').matchAll(/^(\w+)-(\w+) (\S{3})/gm)];
const permissionsAt = (address) =>
  mappings().find(([, start, end]) => parseInt(start, 16) <= address && address < parseInt(end, 16))?.[3];

function compile(backend, write) {
  const b = new Builder(backend.target);
  write(b);
  return backend.compile(b.finish());
}

/** The bits of the first lane that `compute` gives. */
function computed(backend, compute) {
  const block = backend.allocate(4);
  const kernel = compile(backend, (b) => b.store(at(b.args), compute(b), 1));
  backend.run(kernel, block.address, 1);
  const [word] = block.words;
  kernel.free();
  block.free();
  return word;
}

for (const name of NAMES) {
  test(`${name}: each tile runs once, and workers take some`, () => {
    const backend = openWithWorkers(name, 3);
    const random = seededRandom(1);
    // Each tile has three words: its count of runs, its thread, and an index to check. The thread numbers follow.
    const block = backend.allocate(12 * MAX_TILES + 12);
    const { words } = block;
    const countRuns = (by) => (b) => {
      const own = b.int('multiply', b.tile, 12);
      b.store(at(b.args, 0, own), b.binary('addInt', b.load(at(b.args, 0, own), 1), b.words(by)), 1);
      b.store(at(b.args, 4, own), b.broadcast(at(b.args, 12 * MAX_TILES, b.int('multiply', b.thread, 4))), 1);
      b.loadIndex(at(b.args, 8, own), 1);
    };
    words.set([0, 1, 2], 3 * MAX_TILES);
    let sharedSteps = 0;
    for (let step = 1, deadline = Date.now() + 30_000; sharedSteps < 10; step++) {
      assert.ok(Date.now() < deadline, 'no worker took a tile');
      const tiles = random.pick([0, 1, 2, 3, 4, 100, 5000, MAX_TILES]);
      const fails = tiles > 0 && random.chance(0.3);
      words.fill(0, 0, 3 * MAX_TILES);
      if (fails) words[3 * random.int(0, tiles - 1) + 2] = random.pick([-1, 1]);
      const kernel = compile(backend, countRuns(step));
      assert.equal(backend.run(kernel, block.address, tiles), !fails);
      kernel.free();
      let isShared = false;
      for (let tile = 0; tile < MAX_TILES; tile++) {
        if (words[3 * tile] !== (tile < tiles ? step : 0)) assert.fail(`tile ${tile} of ${tiles}`);
        isShared ||= words[3 * tile + 1] > 0;
      }
      if (isShared) sharedSteps++;
    }
    block.free();
  });

  test(`${name}: a chain gives each link its own arguments, in turn, and stops at one that fails`, () => {
    const backend = openWithWorkers(name, 2);
    const [table, sums] = [256, 12].map((bytes) => backend.allocate(bytes));
    // Each tile's word becomes ten times itself plus the second argument, which must be a digit.
    const append = compile(backend, (b) => {
      const own = at(b.argument(0), 0, b.int('multiply', b.tile, 4));
      b.loadIndex(at(b.args, 8), 10);
      const shifted = b.binary('multiplyInt', b.load(own, 1), b.words(10));
      b.store(own, b.binary('addInt', shifted, b.broadcast(at(b.args, 8))), 1);
    });
    function chainOf(...digits) {
      const links = digits.map((digit, i) => ({ kernel: append, args: [sums.address, digit, ...Array(i).fill(0)] }));
      const { kernel, args } = backend.chain(links);
      args.forEach((arg, slot) => writeAddress(table, slot, arg));
      sums.words.fill(0);
      return () => [backend.run(kernel, table.address, 3), ...sums.words];
    }
    assert.deepEqual(chainOf(1, 2, 3)(), [true, 123, 123, 123]);
    const failing = chainOf(4, 10, 5);
    assert.deepEqual(failing(), [false, 4, 4, 4]);
    append.free();
    assert.throws(failing, { code: 'INTERNAL', message: /freed/ });
    [table, sums].forEach((block) => block.free());
  });

  test(`${name}: the process ends by itself, whether its workers are starting or asleep`, () => {
    for (const wait of [0, 40, 200]) {
      const { status, stderr } = runScript(
        `import { defaultBackend } from './dist/codegen/backends.js';
         import { Builder } from './dist/codegen/builder.js';
         const backend = defaultBackend();
         backend.run(backend.compile(new Builder(backend.target).finish()), 0, 8);
         setTimeout(() => {}, ${wait});`,
        { env: { MILLRACE_BACKEND: name, MILLRACE_THREADS: '2', MILLRACE_DEBUG: '1' } },
      );
      assert.deepEqual([status, stderr], [0, `millrace: back end ${name}, threads: 2\n`]);
    }
  });

  test(`${name}: NaN and what is out of range follow the IR`, () => {
    const backend = openBackend(name, 1);
    const ONE = 0x3f800000;
    for (const value of [NaN, 2 ** 31, -1e10, Infinity])
      assert.equal(
        computed(backend, (b) => b.unary('floatToInt', b.float(value))),
        1 << 31,
      );
    for (const kind of ['min', 'max']) {
      assert.equal(
        computed(backend, (b) => b.binary(kind, b.float(NaN), b.float(1))),
        ONE,
      );
      assert.equal(
        computed(backend, (b) => b.binary(kind, b.float(1), b.words(0x7fc00000))),
        0x7fc00000,
      );
    }
    for (const kind of ['equal', 'less', 'lessOrEqual'])
      assert.equal(
        computed(backend, (b) => b.binary(kind, b.float(NaN), b.float(NaN))),
        0,
      );
  });

  test(`${name}: division is exact up to 2^31`, () => {
    const backend = openBackend(name, 1);
    const block = backend.allocate(4);
    for (const divisor of [1, 2, 3, 7, 641, 65535, 2 ** 30, 2 ** 30 + 1, 2 ** 31 - 1]) {
      const top = 2 ** 31 - 1;
      const kernel = compile(backend, (b) => {
        for (const dividend of [0, divisor - 1, divisor, top - (top % divisor) - 1, top]) {
          const quotient = b.int('divide', b.setInt(dividend), divisor);
          b.branch(quotient, 'notEqual', Math.floor(dividend / divisor), () => b.loadIndex(at(b.args), 0));
        }
      });
      assert.ok(backend.run(kernel, block.address, 1), `by ${divisor}`);
      kernel.free();
    }
    block.free();
  });

  test(`${name}: offsets and immediates of every size are exact`, () => {
    const backend = openBackend(name, 1);
    const block = backend.allocate(64);
    const sizes = [4, 252, 256, 260, 4092, 4096, 16380, 16384, 65520, 65536, 65540, 2 ** 24 - 4, 2 ** 24, 2 ** 31 - 64];
    for (const offset of sizes.flatMap((size) => [size, -size])) {
      const kernel = compile(backend, (b) => {
        const base = b.int('subtract', b.args, offset);
        const index = b.int('add', b.setInt(-offset), offset + 4);
        b.branch(b.setInt(offset), 'equal', offset, () => {
          b.store(at(base, offset + 16), b.load(at(base, offset), 4), 4);
          b.store(at(base, offset + 28, index), b.load(at(base, offset, index), 3), 3);
          b.store(at(base, offset + 44), b.broadcast(at(base, offset, b.loadInt(at(base, offset)))), 2);
        });
      });
      block.words.fill(0).set([8, 7, 6, 5]);
      backend.run(kernel, block.address, 1);
      kernel.free();
      assert.deepEqual([...block.words], [8, 7, 6, 5, 8, 7, 6, 5, 7, 6, 5, 6, 6, 0, 0, 0], `at ${offset}`);
    }
    block.free();
  });

  test(`${name}: blocks are aligned, and misuse is an error`, () => {
    const backend = openBackend(name, 1);
    for (const byteLength of [0, 6, 40_000, 5 << 20]) {
      const block = backend.allocate(byteLength);
      assert.deepEqual([block.address % 64, block.words.length], [0, Math.ceil(byteLength / 4)]);
      block.words.fill(1);
      block.free();
      block.free();
    }
    for (const byteLength of [2 ** 33, -1, NaN])
      assert.throws(() => backend.allocate(byteLength), { code: 'RESOURCE_EXHAUSTED' });
    const kernel = compile(backend, () => {});
    assert.throws(() => backend.run(kernel, 0, MAX_TILES + 1), { code: 'INTERNAL' });
    kernel.free();
    assert.throws(() => backend.run(kernel, 0, 1), { code: 'INTERNAL', message: /freed/ });
  });
}

for (const name of NATIVE) {
  test(`${name}: partial loads and stores stay off the unmapped page after them`, () => {
    const backend = openBackend(name, 1);
    const page = pageBytes();
    const end = mapPages(2 * page) + page;
    const kernel = compile(backend, (b) => {
      for (let count = 1; count <= backend.target.lanes; count++)
        for (const stride of [4, 8])
          b.store(at(b.args, -4 * count), b.load(at(b.args, stride - 4 - stride * count), count, stride), count);
    });
    unmapPages(end, page);
    assert.ok(backend.run(kernel, end, 1));
    unmapPages(end - page, page);
    kernel.free();
  });

  test(`${name}: jumps cross a very long body`, () => {
    const backend = openBackend(name, 1);
    const block = backend.allocate(20);
    const kernel = backend.compile(longKernel(backend.target));
    for (const [rounds, index, succeeds, count] of [
      [3, 0, true, 3],
      [0, 0, true, 0],
      [3, 1, false, 0],
      [9, 0, true, 0],
    ]) {
      block.words.set([rounds, index, 0, 0, 0]);
      assert.deepEqual([backend.run(kernel, block.address, 1), block.words[4]], [succeeds, count]);
    }
    kernel.free();
    block.free();
  });

  test(`${name}: loops count rightly when no register is left for their counters`, () => {
    const word = computed(openBackend(name, 1), (b) => {
      const sum = b.unary('move', b.words(0));
      const nest = (depth) => {
        b.binary('addInt', sum, b.words(1), sum);
        if (depth === 0) return;
        const counts = Array.from({ length: 30 }, () => b.setInt(2));
        b.repeat(counts[0], () => {
          nest(depth - 1);
          for (const count of counts) b.branch(count, 'notEqual', 2, () => b.unary('move', b.words(0), sum));
        });
      };
      nest(4);
      return sum;
    });
    assert.equal(word, 31);
  });

  test(`${name}: subnormals are flushed in a kernel, and only there`, () => {
    assert.equal(
      computed(openBackend(name, 1), (b) => b.binary('multiply', b.float(1e-30), b.float(1e-10))),
      0,
    );
    assert.ok(Number('1e-300') * Number('1e-20') > 0);
  });

  test(`${name}: blocks that share huge pages never overlap, and the pages go with the last of them`, () => {
    const [backend, random] = [openBackend(name, 1), seededRandom(3)];
    let blocks = [];
    for (let i = 0; i < 200; i++) {
      blocks = random.shuffled(blocks);
      if (random.chance(0.4)) blocks.pop()?.free();
      blocks.push(backend.allocate(random.int(40_000, 2_000_000)));
      assert.ok(blocks.slice(0, -1).every((other) => areApart(other, blocks.at(-1))));
    }
    for (const block of blocks) block.free();
    // The engine may map something of its own where a slab was.
    assert.ok(blocks.filter(({ address }) => permissionsAt(address)).length < blocks.length / 2);
  });

  test(`${name}: code is never writable, and is unmapped when it is freed`, () => {
    const backend = openBackend(name, 1);
    const kernel = compile(backend, (b) => {
      for (let i = 0; i < 30_000; i++) b.prefetch(at(b.args, 4096, b.tile));
      for (let i = 0; i < 5000; i++) b.store(at(b.args, 4100), b.float(0));
    });
    assert.equal(permissionsAt(kernel.handle), 'r-x');
    kernel.free();
    assert.notEqual(permissionsAt(kernel.handle), 'r-x');
  });
}

test('wasm: addresses above 2 GB work, and a trap is an error', () => {
  const backend = openWithWorkers('wasm', 2);
  const blocks = [2 ** 31, 2 ** 30].map((size) => backend.allocate(size));
  const { address, words } = blocks[1];
  const kernel = compile(backend, (b) => b.store(at(b.args, -4), b.words(7), 1));
  assert.ok(backend.run(kernel, address + 4, 4));
  assert.equal(words[0], 7);
  for (const tiles of [1, 4]) assert.throws(() => backend.run(kernel, 0, tiles), { code: 'INTERNAL' });
  for (const block of blocks) block.free();
});

test('wasm: blocks never overlap, and freed ones merge', () => {
  const heap = new Heap();
  const random = seededRandom(2);
  const first = heap.allocate(1);
  let blocks = [first];
  for (let i = 0; i < 500; i++) {
    blocks = random.shuffled(blocks);
    if (random.chance(0.4)) blocks.pop()?.free();
    const block = heap.allocate(random.int(1, 5000));
    assert.ok(blocks.every((other) => areApart(other, block)));
    blocks.push(block);
  }
  for (const block of blocks) block.free();
  assert.equal(heap.allocate(1 << 24).address, first.address);
});

const RELAXED_FLAG = '--experimental-wasm-relaxed-simd';
const hasRelaxedFlag = () => runScript('', { flags: [RELAXED_FLAG] }).status === 0;

test(
  'wasm: products are fused where the engine can',
  { skip: NATIVE.length === 0 && 'needs a processor with FMA' },
  () => {
    const { status, stdout } = runScript(
      `import { openBackend } from './dist/codegen/backends.js';
     console.log(openBackend('wasm', 1).target.hasFusedMultiplyAdd);
     await import('./tests/codegen/random-kernels.test.js');`,
      { flags: hasRelaxedFlag() ? [RELAXED_FLAG] : [], env: { NODE_TEST_CONTEXT: undefined } },
    );
    assert.deepEqual([status, stdout.split('\n')[0]], [0, 'true']);
  },
);

test('the default falls back, but a back end that is asked for does not', () => {
  const nameOfDefault = (before, options) =>
    runScript(
      `${before}
       const { defaultBackend } = await import('./dist/codegen/backends.js');
       try { console.log(defaultBackend()?.target.name); } catch (error) { console.log(error.code, error.message); }`,
      options,
    ).stdout.trim();
  const noAddons = { flags: ['--no-addons'] };
  assert.equal(nameOfDefault(''), NAMES[0]);
  assert.equal(nameOfDefault('', { env: { MILLRACE_BACKEND: 'plain' } }), 'undefined');
  assert.equal(nameOfDefault('', noAddons), 'wasm');
  assert.equal(nameOfDefault('WebAssembly.Memory = function () { throw new RangeError(); };', noAddons), 'undefined');
  assert.match(nameOfDefault('', { ...noAddons, env: { MILLRACE_BACKEND: 'avx2' } }), /^UNAVAILABLE The avx2 back end/);
  const foreign = process.arch === 'arm64' ? 'avx2' : 'neon';
  assert.throws(() => openBackend(foreign, 1), { code: 'UNAVAILABLE', message: /runs only on Linux/ });
});
