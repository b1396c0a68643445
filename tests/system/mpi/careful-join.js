// Joins with a mapping right after the C heap, where V8 now and then puts its code, so that the heap cannot grow.
// Then says what joining did to the heap, and to the code of the C library's memory functions.
import assert from 'node:assert/strict';
import { joinMpi } from '../../../dist/distribute.js';
import { loadLibrary } from '../../../dist/platform/koffi.js';
import { viewOf } from '../../../dist/platform/native.js';

const PRIVATE_ANONYMOUS_FIXED_NOREPLACE = 0x100022;
const libc = loadLibrary(null);
const sbrk = libc.func('intptr_t sbrk(intptr_t)');
const mmap = libc.func('intptr_t mmap(intptr_t, size_t, int, int, int, long)');
// Otherwise malloc could shorten the heap by right.
const TRIM_THRESHOLD = -1;
libc.func('int mallopt(int, int)')(TRIM_THRESHOLD, 2 ** 30);

const dlsym = libc.func('intptr_t dlsym(intptr_t, const char*)');
const FUNCTIONS = ['brk', 'sbrk', 'mmap', 'munmap', 'mremap', 'madvise'];
const codeOf = (name) => new Uint8Array(viewOf(dlsym(0, name), 16)).join();
const codes = FUNCTIONS.map(codeOf);

const end = sbrk(0);
mmap(end, 1, 0, PRIVATE_ANONYMOUS_FIXED_NOREPLACE, -1, 0);
assert.equal(sbrk(4096), -1);
const group = await joinMpi();
const patched = FUNCTIONS.filter((name, i) => codeOf(name) !== codes[i]);
console.log(`${group.allReduce(1).toJS()} ranks, ${end - sbrk(0)} bytes lost, patched: [${patched}]`);
