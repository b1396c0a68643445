// The demo, by clicking. MILLRACE_SCREENSHOTS names a folder for pictures of it.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { decodeMessage, encodeMessage } from '../../../dist/proto/codec.js';
import { dropFiles, inProject, launchChromium, openPage } from '../../support/chromium.js';
import { answers, assertNear, change, copyOf, fixture, scratchFile } from '../../support/model-files.js';
import { serve } from '../../support/static-server.js';

const demo = spawn(process.execPath, [inProject('demo/serve.js'), '--port', '0'], {
  stdio: ['ignore', 'pipe', 'inherit'],
});
const [url] = /http:\S+/.exec(String((await once(demo.stdout, 'data'))[0]));
const browser = await launchChromium(['--enable-unsafe-webgpu']);
after(() => Promise.all([browser.close(), demo.kill()]));

async function openDemo(t, options) {
  const { page, problems } = await openPage(browser, url, { viewport: { width: 1360, height: 860 }, ...options });
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  return page;
}

const click = (page, name) => page.getByRole('button', { name, exact: true }).click();
const texts = async (page, selector) => (
  await page.locator(selector).first().waitFor({ state: 'attached' }),
  page.locator(selector).allTextContents()
);

async function photograph(page, name) {
  const folder = process.env.MILLRACE_SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}

test('the server is on the loopback interface, and serves only the demo', async () => {
  assert.equal(new URL(url).hostname, '127.0.0.1');
  for (const path of ['package.json', 'millrace/..%2f..%2fpackage.json'])
    assert.equal((await fetch(url + path)).status, 404);
});

test('the example reads its picture, and is timed on every back end', async (t) => {
  const page = await openDemo(t);
  await photograph(page, 'start');
  await click(page, 'Try the digit example');
  await page.locator('canvas').waitFor();
  assert.match((await texts(page, '#ports'))[0], /pixels.*uint8 \[\?, 28, 28, 1\].*probabilities.*float32 \[\?, 10\]/);
  assert.ok((await texts(page, '#graph .weighted text')).includes('Conv2D'));
  await click(page, 'Run');
  assert.match((await texts(page, '.rank'))[0], /^7(0\.99\d\d|1\.0000)$/);
  await page.locator('#times tr', { hasText: /^plain.*\d ms$/ }).waitFor();
  const rows = await texts(page, '#times tr');
  assert.ok(rows.some((row) => row.startsWith('WebGPU')) && rows.some((row) => row.startsWith('wasm')));
  for (const row of rows) assert.match(row, /\d ms$/);
  await photograph(page, 'digits');

  await click(page, 'Type values');
  await page.getByLabel('Choose a picture').setInputFiles(scratchFile('notes.png', 'no picture'));
  assert.match(await page.getByRole('alert').textContent(), /notes\.png is not a picture/);
  await dropFiles(page, [inProject('examples/digits/digit.png')]);
  await page.locator('canvas').waitFor();
});

test('a dropped folder runs on typed values, and wrong ones are explained', async (t) => {
  const page = await openDemo(t, { colorScheme: 'dark' });
  await dropFiles(page, [fixture('tf2')]);
  const run = async (input, text) => {
    await page.getByLabel(input, { exact: true }).fill(text);
    await click(page, 'Run');
  };
  for (const text of [JSON.stringify(answers.x), answers.x.join('\n')]) {
    await run('x', text);
    assertNear(
      JSON.parse((await texts(page, '#outputs pre'))[0]),
      answers.tf2.false.map(([a, b]) => [a - 0.5, b - 0.25]),
    );
  }
  await run('x', '1, 2');
  assert.match(await page.getByRole('alert').textContent(), /Input 'x': 2 values do not fill the shape/);
  await click(page, 'lookup');
  await run('words', 'elm\nno tree');
  assert.deepEqual(await texts(page, '#outputs pre'), ['[2, -1]']);
  await photograph(page, 'words');
});

test('an archive and a URL open, and a file that is no model is explained', async (t) => {
  const page = await openDemo(t, { viewport: { width: 390, height: 800 } });
  await page.getByLabel('Choose files').setInputFiles(scratchFile('model.json', '{"modelTopology": {}}'));
  assert.match(await page.getByRole('alert').textContent(), /is a TensorFlow\.js model/);
  await page.getByLabel('Choose files').setInputFiles(fixture('archives/pax.tar.gz'));
  assert.ok((await texts(page, '#signatures button')).includes('serve'));
  const host = await serve({ '/': fixture('') }, { headers: { 'access-control-allow-origin': '*' } });
  t.after(() => host.close());
  await page.getByLabel('URL of a model').fill(`${host.url}tf2`);
  await click(page, 'Load');
  await click(page, 'lookup');
  await texts(page, '#graph text');
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await photograph(page, 'narrow');
});

test('names from a model stay text', async (t) => {
  const hostile = (word) => `"'></text></svg><img src=x onerror=alert(1) class=${word}><b>&amp;`;
  const folder = copyOf('tf2');
  change(join(folder, 'saved_model.pb'), (bytes) => {
    const saved = decodeMessage('SavedModel', bytes);
    const { signatureDef } = saved.metaGraphs[0];
    const { serving_default: signature } = signatureDef;
    signature.inputs = { [hostile('input')]: signature.inputs.x };
    signature.outputs = { [hostile('output')]: signature.outputs.y };
    signatureDef[hostile('signature')] = signature;
    return encodeMessage('SavedModel', saved);
  });
  const page = await openDemo(t);
  await page.getByLabel('Choose a folder').setInputFiles(folder);
  await click(page, hostile('signature'));
  await page.getByRole('textbox', { name: hostile('input') }).fill('<img src=x>');
  await click(page, 'Run');
  assert.equal(await page.getByRole('alert').textContent(), `Input '${hostile('input')}': '<img' is not a float32`);
  await page.getByRole('textbox', { name: hostile('input') }).fill('1');
  await click(page, 'Run');
  assert.deepEqual(await texts(page, '#outputs .output > div > .name:first-child:has(+ .spec)'), [hostile('output')]);
  assert.deepEqual(await texts(page, '#ports .name'), [hostile('input'), hostile('output')]);
  assert.ok((await texts(page, '#graph title')).includes(`Input\n${hostile('input')}`));
  assert.equal(await page.locator('img, b').count(), 0);
  await photograph(page, 'hostile');
});
