import assert from 'node:assert/strict';
import { test } from 'node:test';
import CRC32C from 'crc-32/crc32c.js';
import { availableBackends } from '../../dist/codegen/backends.js';
import { crc32c } from '../../dist/formats/checksum.js';
import { seededRandom } from '../support/random.js';

function compareWithTables(edges) {
  const random = seededRandom(1);
  const data = Uint8Array.from({ length: 400_000 }, () => random.int(0, 255));
  const lengths = edges.flatMap((edge) => [-4, -1, 0, 1, 2, 3, 4].map((step) => edge + step));
  for (const length of [...lengths, ...Array.from({ length: 20 }, () => random.int(0, 399_000))]) {
    const bytes = data.subarray(random.int(0, 7)).subarray(0, length);
    for (const previous of [0, 0xffffffff, random.int(0, 2 ** 32 - 1)])
      assert.equal(crc32c(bytes, previous), CRC32C.buf(bytes, previous) >>> 0, `${length} bytes after ${previous}`);
  }
}

test('long data, which is folded, has the checksum that tables give', () => {
  compareWithTables([1 << 17, 4 * 5275 + (1 << 17), 4 * 5275 + (3 << 16)]);
});

test("so has data that the processor's instruction sums, once a back end is open", () => {
  availableBackends();
  compareWithTables([4, 256, 263, 1 << 17]);
});
