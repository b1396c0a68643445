import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { readRecords } from '../../dist/io.js';
import { decodeMessage } from '../../dist/proto/codec.js';
import { SummaryWriter } from '../../dist/train.js';
import { beforeEachChange, diskFull } from '../support/faults.js';
import { scratch, scratchFile, status } from '../support/model-files.js';
import { assertFails } from '../support/status.js';

async function summariesIn(folder) {
  const events = [];
  for await (const record of readRecords(join(folder, readdirSync(folder)[0])))
    events.push(decodeMessage('Event', record));
  assert.equal(events.shift().what.value, 'brain.Event:2');
  return events.map(({ step, what }) => [what.value.value[0].tag, Number(step), what.value.value[0].value.value]);
}

test('scalars are on the disk before any flush', async () => {
  const folder = join(scratch(), 'logs');
  const log = new SummaryWriter(folder);
  log.scalar('loss', tf.tensor(0.5), 1);
  log.scalar('count', tf.tensor([3n]), 2n);
  assert.deepEqual(await summariesIn(folder), [
    ['loss', 1, 0.5],
    ['count', 2, 3],
  ]);
});

test('a histogram counts each finite value once', async () => {
  const folder = scratch();
  const log = new SummaryWriter(folder);
  for (const values of [new tf.Variable([0, 0.5, 1.5, 30, NaN]), [2, 2], []]) log.histogram('w', values, 0);
  const [spread, constant, empty] = (await summariesIn(folder)).map(([, , histogram]) => histogram);
  assert.deepEqual([spread.min, spread.max, spread.num, spread.sum, spread.sumSquares], [0, 30, 4, 32, 902.5]);
  assert.deepEqual(spread.bucket, [2, 1, ...new Array(27).fill(0), 1]);
  assert.deepEqual(
    spread.bucketLimit,
    spread.bucket.map((_, i) => i + 1),
  );
  assert.deepEqual([constant.bucket, constant.bucketLimit, empty.num], [[2], [2], 0]);
});

test('a full disk fails only the flush, and loses no event', async () => {
  const folder = scratch();
  const log = new SummaryWriter(folder);
  const fill = () => {
    throw diskFull();
  };
  await beforeEachChange(fill, async () => {
    log.scalar('loss', 1, 1);
    await assert.rejects(log.flush(), status('RESOURCE_EXHAUSTED'));
  });
  await log.flush();
  assert.deepEqual(await summariesIn(folder), [['loss', 1, 1]]);
});

test('values on a device are written in order, once they have arrived', async () => {
  await tf.loadPlugin(async () => ({
    type: 'ACC',
    count: 1,
    upload: (bytes) => bytes.slice(),
    download: async (bytes) => bytes,
    free() {},
    kernels: {},
  }));
  const folder = scratch();
  const log = new SummaryWriter(folder);
  for (const step of [1, 2]) log.scalar('loss', tf.tensor(-step).copyTo('/device:ACC:0'), step);
  await log.flush();
  assert.deepEqual(await summariesIn(folder), [
    ['loss', 1, -1],
    ['loss', 2, -2],
  ]);
});

test('mistakes are named', () => {
  const log = new SummaryWriter(scratch());
  assertFails(() => log.scalar('loss', [1, 2], 0), 'INVALID_ARGUMENT', /one number/);
  assertFails(() => log.scalar('loss', tf.tensor('a'), 0), 'INVALID_ARGUMENT', /real numbers/);
  assertFails(() => log.scalar('loss', 1), 'INVALID_ARGUMENT', /step/);
  assertFails(() => log.scalar('', 1, 0), 'INVALID_ARGUMENT', /tag/);
  assertFails(() => new SummaryWriter(scratchFile('logs', '')), 'FAILED_PRECONDITION', /cannot write/);
});
