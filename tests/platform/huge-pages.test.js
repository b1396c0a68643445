import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { TESTED_BACKENDS } from '../support/backends.js';
import { runScript } from '../support/run-script.js';

const SETTING = '/sys/kernel/mm/transparent_hugepage/enabled';
const isOffered = existsSync(SETTING) && !readFileSync(SETTING, 'utf8').includes('[never]');
const isNative = TESTED_BACKENDS.some((name) => name !== 'wasm');
const skip = !(isOffered && isNative) && 'this machine has no huge pages for a machine-code back end';

/** Runs `steps` where each reading of the clock is `tickMs` after the last. They `note` which mappings are marked. */
function marksOf(tickMs, steps) {
  const { stdout, stderr } = runScript(`
    import { readFileSync } from 'node:fs';
    import { joinPostponedPage } from './dist/platform/huge-pages.js';
    import { allocateNative } from './dist/platform/native-blocks.js';
    let now = 0;
    performance.now = () => (now += ${tickMs});
    const allocate = () => allocateNative(12 << 20);
    function isMarked({ address, byteLength }) {
      const areas = readFileSync('/proc/self/smaps', 'utf8').matchAll(/^(\\w+)-(\\w+) [^]*?^VmFlags:(.*)/gm);
      const last = address + byteLength - 1;
      return [...areas].find(([, from, to]) => parseInt(from, 16) <= last && last < parseInt(to, 16))[3].includes(' hg');
    }
    const marks = [];
    const note = (...blocks) => marks.push(blocks.map(isMarked));
    ${steps}
    console.log(JSON.stringify(marks));`);
  assert.equal(stderr, '');
  return JSON.parse(stdout);
}

test('where huge pages come quickly, blocks have them from the start', { skip }, () => {
  assert.deepEqual(marksOf(0.1, 'note(allocate(), allocate());'), [[true, true]]);
});

test('a vast output lies in huge pages', { skip }, () => {
  const marks = marksOf(
    0.1,
    `const { addressOf, allocateUncleared } = await import('./dist/platform/native.js');
     const bytes = allocateUncleared(2 ** 25 + 20);
     note({ address: addressOf(bytes), byteLength: bytes.length / 2 });
     marks.push([bytes.length, addressOf(bytes) % 64]);`,
  );
  assert.deepEqual(marks, [[true], [2 ** 25 + 20, 0]]);
});

test('where they are slow to come, blocks get them later, and keep what they hold', { skip }, () => {
  const marks = marksOf(
    5,
    `const blocks = [allocate(), allocate()];
     blocks.forEach(({ words }) => words.fill(7));
     note(...blocks);
     while (!joinPostponedPage());
     note(...blocks, allocate());
     marks.push(blocks.map(({ words }) => words.every((word) => word === 7)));`,
  );
  assert.deepEqual(marks, [
    [false, false],
    [true, true, true],
    [true, true],
  ]);
});

test(
  'on x86, small pages come before they are touched, and none past the block',
  { skip: skip || process.arch !== 'x64' },
  () => {
    const marks = marksOf(
      5,
      `const { mapPages, roundUp } = await import('./dist/platform/native.js');
     const { prefault } = await import('./dist/platform/prefault.js');
     const mincore = (await import('./dist/platform/koffi.js')).loadLibrary(null).func('int mincore(intptr_t, size_t, void *)');
     const [address, pages] = [roundUp(mapPages(8 << 20), 2 << 20), new Uint8Array(1024)];
     const countResident = () => mincore(address, 4 << 20, pages) || pages.filter((page) => page & 1).length;
     marks.push(countResident());
     prefault(address, 2 << 20);
     for (const end = Date.now() + 20_000; countResident() < 512 && Date.now() < end; );
     await new Promise((resolve) => setTimeout(resolve, 20));
     marks.push(countResident());`,
    );
    assert.deepEqual(marks, [0, 512]);
  },
);

test('a block may be freed while its pages are being joined', { skip }, () => {
  const marks = marksOf(
    5,
    `const [freed, kept] = [allocate(), allocate()];
     joinPostponedPage();
     freed.free();
     while (!joinPostponedPage());
     note(kept);`,
  );
  assert.deepEqual(marks, [[true]]);
});
