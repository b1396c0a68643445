// What the app in app/ must give, however it is served.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import * as tf from '../../../dist/index.js';
import { inProject, openPage } from '../../support/chromium.js';
import { assertNear, fixture } from '../../support/model-files.js';

export const MODELS = { digits: inProject('examples/digits'), tf2: fixture('tf2') };

/** Put before a worker's script, it tells the page whenever the worker takes up a kernel. */
const SPY = `{
  const channel = new BroadcastChannel('kernels');
  WebAssembly.Instance = class extends WebAssembly.Instance {
    constructor(...args) { super(...args); channel.postMessage(1); }
  };
}`;

async function addSpy(route) {
  const response = await route.fetch();
  await route.fulfill({ response, body: SPY + (await response.text()) });
}

tf.configure({ backend: 'plain' });
const digits = await tf.loadSavedModel(`${MODELS.digits}/model`);
const pixels = tf.ops.expandDims(tf.ops.decodePng(readFileSync(`${MODELS.digits}/digit.png`)), 0);
const [PROBABILITIES] = digits.signatures.serving_default({ pixels }).probabilities.toJS();

const transposed = (matrix) => matrix[0].map((_, j) => matrix.map((row) => row[j]));
const product = (a, b) => a.map((row) => b[0].map((_, j) => row.reduce((sum, value, k) => sum + value * b[k][j], 0)));

function assertStep({ x, before, loss, after }, rate) {
  const y = product(x, before);
  const gradient = product(transposed(x), y);
  assertNear(loss / y.flat().reduce((sum, value) => sum + (value * value) / 2, 0), 1);
  assertNear(
    after,
    before.map((row, i) => row.map((value, j) => value - rate * gradient[i][j])),
  );
}

export async function checkApp(browser, url, isolated) {
  const { page, problems } = await openPage(browser, 'about:blank');
  await page.route(/\/worker[^/]*\.js/, addSpy);
  await page.goto(String(url));
  await page.waitForFunction(() => window.app);
  assert.equal(await page.evaluate(() => crossOriginIsolated), isolated);
  if (isolated)
    assert.deepEqual(await page.evaluate(() => window.app.multiplyUntilHelped()), { isHelped: true, elements: [512] });

  const { rows, progress } = await page.evaluate(() => window.app.classify());
  assert.ok(PROBABILITIES[7] > 0.99);
  assertNear(rows, Array(32).fill(PROBABILITIES));
  assert.ok(progress.loaded > 0 && progress.loaded === progress.total);
  assert.deepEqual(await page.evaluate(() => window.app.lookUp(['e-l-m!', 'no tree'])), [2n, -1n]);
  assertStep(await page.evaluate(() => window.app.train(1e-3)), 1e-3);
  assertNear(await page.evaluate(() => window.app.decompose(200)), 200);
  assert.ok(page.workers().some((worker) => /op-worker/.test(worker.url())));
  if (!isolated)
    assert.deepEqual(
      page.workers().filter((worker) => /\/worker/.test(worker.url())),
      [],
    );
  assert.deepEqual(problems, []);
  await page.close();
}
