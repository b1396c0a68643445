// A back end whose every block lies between two pages that cannot be touched, and cannot be touched itself once freed.
import assert from 'node:assert/strict';
import { loadKoffi, loadLibrary } from '../../../dist/platform/koffi.js';
import { pageBytes, roundUp } from '../../../dist/platform/native.js';
import { TESTED_BACKENDS } from '../../support/backends.js';

/** A NaN that no arithmetic makes, so that reading unwritten memory shows in the results. */
const POISON = 0x7fdead01;
const [PROT_NONE, PROT_READ_WRITE] = [0, 3];

/** Where there is no machine code there is no `mprotect` either, and only the poison around a block guards it. */
const canProtect = TESTED_BACKENDS.some((name) => name !== 'wasm');
const PAGE = canProtect ? pageBytes() : 4096;
const mprotect = canProtect ? loadLibrary(null).func('int mprotect(intptr_t, size_t, int)') : () => 0;
const koffi = canProtect ? loadKoffi() : undefined;

const protect = (address, byteLength, protection) =>
  assert.equal(mprotect(address, byteLength, protection), 0, 'mprotect failed');

const RESERVE_BYTES = 2 ** 29;

/** Pages that never hold a kernel: WebAssembly's threads look at where freed kernels were, to learn that they are gone. */
class Reserve {
  #unused = new Map();

  constructor(backend) {
    this.block = backend.allocate(RESERVE_BYTES);
    this.end = 2 ** 20 - (this.block.address % PAGE);
  }

  take(byteLength) {
    const size = 2 ** Math.ceil(Math.log2(byteLength));
    if (!this.#unused.has(size)) this.#unused.set(size, []);
    const unused = this.#unused.get(size);
    assert.ok(unused.length || this.end + size <= RESERVE_BYTES, `the reserve has no room for ${byteLength} bytes`);
    const offset = unused.pop() ?? (this.end += size) - size;
    const words = this.block.words.subarray(offset / 4, (offset + size) / 4);
    return { address: this.block.address + offset, words, free: () => unused.push(offset) };
  }
}

const reserves = new Map();

function allocateGuarded(reserve, byteLength, isAtEnd) {
  const length = Math.ceil(byteLength / 4);
  const inner = roundUp(byteLength || 1, PAGE);
  const whole = reserve.take(inner + 2 * PAGE);
  const start = koffi ? Number(koffi.address(whole.words)) + PAGE : 0;
  const room = whole.words.subarray(PAGE / 4, (PAGE + inner) / 4).fill(POISON);
  const first = isAtEnd ? room.length - length : 0;
  protect(start - PAGE, PAGE, PROT_NONE);
  protect(start + inner, PAGE, PROT_NONE);
  return {
    address: whole.address + PAGE + 4 * first,
    words: room.subarray(first, first + length),
    seal() {
      const slack = isAtEnd ? room.subarray(0, first) : room.subarray(length);
      assert.ok(
        slack.every((word) => word === POISON),
        'a kernel wrote outside its block',
      );
      protect(start, inner, PROT_NONE);
    },
    release() {
      protect(start - PAGE, inner + 2 * PAGE, PROT_READ_WRITE);
      whole.free();
    },
  };
}

/** Each block touches one of its guards, as `random` says. `retire` gives back those that are freed, then and later. */
export function withGuardPages(backend, random) {
  const { name } = backend.target;
  if (!reserves.has(name)) reserves.set(name, new Reserve(backend));
  const alive = new Set();
  let sealed = [];
  return {
    ...backend,
    alive,
    allocate(byteLength) {
      const block = allocateGuarded(reserves.get(name), byteLength, random.chance(0.6));
      alive.add(block);
      const free = () => {
        assert.ok(alive.delete(block), 'a block was freed twice');
        block.seal();
        if (sealed) sealed.push(block);
        else block.release();
      };
      return { address: block.address, byteLength, words: block.words, free };
    },
    retire() {
      for (const block of sealed) block.release();
      sealed = undefined;
    },
  };
}
