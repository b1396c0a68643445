import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { readRecords, writeRecords } from '../../dist/io.js';
import { fixture, flipped, scratch, scratchFile, status } from '../support/model-files.js';
import { seededRandom } from '../support/random.js';

const [plain, packed] = ['', '.gz'].map((suffix) => fixture(`../scoring/trips.tfrecord${suffix}`));

async function recordsIn(path) {
  const records = [];
  for await (const record of readRecords(path)) records.push(record);
  return records;
}

test("TensorFlow's records are read, and written again byte for byte", async () => {
  const records = await recordsIn(plain);
  assert.equal(records.length, 3);
  assert.deepEqual(await recordsIn(packed), records);
  const [copy, packedCopy] = ['copy', 'copy.gz'].map((name) => join(scratch(), name));
  await writeRecords(copy, readRecords(packed));
  await writeRecords(packedCopy, records);
  assert.deepEqual(readFileSync(copy), readFileSync(plain));
  assert.deepEqual(gunzipSync(readFileSync(packedCopy)), readFileSync(plain));
});

test('records of any size come back, even one whose length looks like gzip', async () => {
  const random = seededRandom(3);
  const lengths = [0x8b1f, 0, 200_000, ...Array.from({ length: 300 }, () => random.int(0, 900))];
  const records = lengths.map((length) => Uint8Array.from({ length }, () => random.int(0, 255)));
  for (const gzip of [false, true]) {
    for (const written of [records, []]) {
      const path = join(scratch(), 'records');
      await writeRecords(path, written, { gzip });
      assert.deepEqual(await recordsIn(path), written);
    }
  }
});

test('every flipped or missing byte is noticed', async () => {
  const [bytes, gzip] = [plain, packed].map((path) => readFileSync(path));
  for (let at = 0; at < bytes.length; at += 3)
    await assert.rejects(recordsIn(scratchFile('r', flipped(bytes, at))), status('DATA_LOSS'));
  for (const [content, message] of [
    [bytes.subarray(0, -1), /cut short within record 3/],
    [flipped(bytes, 20), /record 1 is damaged/],
    [gzip.subarray(0, -3), /gzip data is cut short/],
    [flipped(gzip, gzip.length - 6), /gzip data is cut short or damaged/],
    ['fare,city\n1,Oslo\n', /not a TFRecord file/],
    ['version https://git-lfs.github.com/spec/v1', /Git LFS pointer/],
  ])
    await assert.rejects(recordsIn(scratchFile('r', content)), status('DATA_LOSS', message));
});

test('a failed write leaves the old file, and nothing else', async () => {
  function* failing() {
    yield new Uint8Array(100_000);
    throw new RangeError('no more');
  }
  for (const name of ['old', 'old.gz']) {
    const path = scratchFile(name, 'before');
    await assert.rejects(writeRecords(path, failing()), RangeError);
    await assert.rejects(writeRecords(path, [{ fare: 1 }]), status('INVALID_ARGUMENT', /record 1 is not a Uint8Array/));
    await assert.rejects(writeRecords(path, 5), status('INVALID_ARGUMENT'));
    assert.deepEqual([readFileSync(path, 'utf8'), readdirSync(dirname(path))], ['before', [name]]);
  }
});
