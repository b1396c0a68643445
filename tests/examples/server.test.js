import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import * as tf from '../../dist/index.js';
import { scratch } from '../support/model-files.js';

const SCRIPT = fileURLToPath(new URL('../../examples/server/server.js', import.meta.url));

/** Version n multiplies by n. */
async function publish(folder, version, spoil = () => {}) {
  const factor = new tf.Variable([version, version]);
  const scale = tf.trace({ x: { dtype: 'float32', shape: [-1, 2] } }, ({ x }) => ({ y: tf.ops.mul(x, factor) }));
  const draft = join(folder, 'draft');
  await tf.saveSavedModel(draft, { serving_default: scale });
  spoil(draft);
  renameSync(draft, join(folder, String(version)));
}

function damageWeights(model) {
  const shard = join(model, 'variables/variables.data-00000-of-00001');
  writeFileSync(
    shard,
    readFileSync(shard).map((byte) => ~byte),
  );
}

test('the server swaps in a new version under load, and loses no request', { timeout: 120_000 }, async (t) => {
  const folder = scratch();
  await publish(folder, 1);
  const server = spawn(process.execPath, [SCRIPT, folder, '--port=0', '--poll-ms=20'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  t.after(() => server.kill());
  const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  const [url] = /http:\/\/127\.0\.0\.1:\S+/.exec(await nextLine());
  const post = async (body, to = url) => {
    const response = await fetch(to, { method: 'POST', body });
    return { status: response.status, ...(await response.json()) };
  };

  const seen = new Set();
  async function client(x) {
    for (let version; version !== '3';) {
      const reply = await post(JSON.stringify({ x: [[x, 1]] }));
      seen.add(({ version } = reply).version);
      assert.deepEqual(reply, { status: 200, version, outputs: { y: [[x * version, +version]] } });
    }
  }
  assert.equal((await post('{"x": [[1, 1]]}')).version, '1');
  const clients = Promise.all([1, 2, 3, 4, 5, 6].map(client));
  await publish(folder, 2, damageWeights);
  assert.match(await nextLine(), /^Keeping the present version: /);
  await publish(folder, 3);
  await clients;
  assert.ok(!seen.has('2'));

  assert.match((await post('{"z": 1}')).error, /no input 'z'/);
  const refused = [await post('{'), await post('{}', `${url}/more`), await post(' '.repeat(17 << 20))];
  assert.deepEqual(
    refused.map(({ status }) => status),
    [400, 404, 413],
  );
});
