// The packed package, installed in a Vite project that has no configuration.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { build, createLogger, createServer } from 'vite';
import { inProject, launchChromium, openPage } from '../../support/chromium.js';
import { scratch } from '../../support/model-files.js';
import { ISOLATED, serve, STRICT_POLICY } from '../../support/static-server.js';
import { checkApp, MODELS } from './app-checks.js';

const root = scratch();
const npm = (...args) => execFileSync('npm', [...args, '--ignore-scripts'], { cwd: root, encoding: 'utf8' });
cpSync(inProject('tests/system/browser/app'), root, { recursive: true });
for (const [name, folder] of Object.entries(MODELS))
  cpSync(folder, join(root, 'public/models', name), { recursive: true });
writeFileSync(join(root, 'package.json'), '{ "type": "module" }');
const [{ filename }] = JSON.parse(npm('pack', '--json', inProject('')));
npm('install', '--prefer-offline', '--no-audit', `./${filename}`);

const browser = await launchChromium();
after(() => browser.close());

/** Gathers Vite's complaints, but for those that it has of any chunk over 500 kB, and of a slow machine. */
function listeningLogger(complaints) {
  const note = (message) => /larger than 500 kB|PLUGIN_TIMINGS/.test(message) || complaints.push(message);
  return { ...createLogger('silent'), warn: note, warnOnce: note, error: note };
}

for (const isolated of [false, true]) {
  const headers = { ...STRICT_POLICY, ...(isolated && ISOLATED) };

  test(`the development server runs the app ${isolated ? 'with' : 'without'} threads`, async (t) => {
    const complaints = [];
    const customLogger = listeningLogger(complaints);
    const server = await createServer({ root, customLogger, server: { host: '127.0.0.1', port: 0, headers } });
    t.after(() => server.close());
    await server.listen();
    const [url] = server.resolvedUrls.local;
    await checkApp(browser, url, isolated);
    assert.deepEqual(complaints, []);

    // Vite answers for a file that it lacks with the front page.
    const { page } = await openPage(browser, url);
    await page.waitForFunction(() => window.app);
    assert.match(await page.evaluate(() => window.app.load('models/absent').catch(String)), /is a web page/);
    await page.close();
  });
}

test('the built app runs with and without threads', async (t) => {
  const complaints = [];
  await build({ root, customLogger: listeningLogger(complaints) });
  assert.deepEqual(complaints, []);
  for (const isolated of [false, true]) {
    const server = await serve(
      { '/': join(root, 'dist') },
      { headers: { ...STRICT_POLICY, ...(isolated && ISOLATED) } },
    );
    t.after(() => server.close());
    await checkApp(browser, new URL('index.html', server.url), isolated);
  }
});
