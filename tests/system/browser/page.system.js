// The package in a page that has no bundler, under the strict content security policy.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { dropFiles, inProject, launchChromium, openEmptyPage } from '../../support/chromium.js';
import { fixture } from '../../support/model-files.js';
import { checkApp, MODELS } from './app-checks.js';

const browser = await launchChromium();
after(() => browser.close());

const appFile = (name) => readFileSync(inProject(`tests/system/browser/app/${name}`), 'utf8');
const routes = {
  '/app.html': appFile('index.html'),
  '/main.js': appFile('main.js').replace(/'millrace(?:\/(\w+))?'/g, (_, entry = 'index') => `'/millrace/${entry}.js'`),
  '/models/digits/': MODELS.digits,
  '/models/tf2/': MODELS.tf2,
};

for (const isolated of [false, true]) {
  test(`an image model, a text model and a training step are right ${isolated ? 'with' : 'without'} threads`, async (t) => {
    const { server } = await openEmptyPage(t, browser, { isolated, routes });
    await checkApp(browser, new URL('app.html', server.url), isolated);
  });
}

test('the policy of these tests does refuse eval', async (t) => {
  const { page } = await openEmptyPage(t, browser, { routes: { '/eval.js': 'eval("1")' } });
  assert.equal(await page.evaluate(() => import('/eval.js').catch(({ name }) => name)), 'EvalError');
});

test('a dropped folder, a dropped archive and picked files load', async (t) => {
  const { page, problems } = await openEmptyPage(t, browser);
  await page.evaluate(async () => {
    const tf = await import('/millrace/index.js');
    const load = (place) => {
      window.loaded = tf.loadSavedModel(place).then(
        ({ signatures }) => signatures.lookup?.({ words: ['elm'] }).ids.toJS() ?? Object.keys(signatures),
        ({ message }) => message,
      );
    };
    document.body.append(
      ...[false, true].map((webkitdirectory) =>
        Object.assign(document.createElement('input'), { type: 'file', multiple: true, webkitdirectory }),
      ),
    );
    addEventListener('change', ({ target }) => load(target.files));
    addEventListener('dragover', (event) => event.preventDefault());
    addEventListener('drop', (event) => {
      event.preventDefault();
      load(window.takesFiles ? event.dataTransfer.files : event.dataTransfer);
    });
  });
  const loaded = async () => {
    await page.waitForFunction(() => !!window.loaded);
    return page.evaluate(() => window.loaded.finally(() => delete window.loaded));
  };
  await dropFiles(page, [fixture('tf2')]);
  assert.deepEqual(await loaded(), [2n]);
  await dropFiles(
    page,
    ['saved_model.pb', 'variables', 'assets'].map((name) => fixture(`tf2/${name}`)),
  );
  assert.deepEqual(await loaded(), [2n]);
  await dropFiles(page, [fixture('archives/pax.tar.gz')]);
  assert.ok((await loaded()).includes('serve'));
  await page.locator('input').last().setInputFiles(fixture('tf2'));
  assert.deepEqual(await loaded(), [2n]);
  await page.locator('input').first().setInputFiles(fixture('archives/gnu.tar.gz'));
  assert.ok((await loaded()).includes('serve'));
  await page.evaluate(() => (window.takesFiles = true));
  await dropFiles(page, [fixture('tf2')]);
  assert.match(await loaded(), /cannot read tf2.*pass the event's dataTransfer/);
  assert.deepEqual(problems, []);
});

test('every entry point imports, and what needs Node or is missing is a StatusError', async (t) => {
  const { page, problems } = await openEmptyPage(t, browser, { routes });
  const { exports } = JSON.parse(readFileSync(inProject('package.json'), 'utf8'));
  const entries = Object.values(exports).flatMap(
    (entry) => entry.browser?.replace('./dist/browser', '/millrace') ?? [],
  );
  const codes = await page.evaluate(async (entries) => {
    const all = Object.assign({}, ...(await Promise.all(entries.map((entry) => import(entry)))));
    const attempts = [
      async () => (await all.loadSavedModel('/models/tf2')).save('copy'),
      () => all.writeNpz('a.npz', { x: [1] }),
      () => all.pickUnusedPort(),
      () => all.loadSavedModel('/models/tf2/absent'),
      () => all.loadSavedModel('/models/tf2', { signal: AbortSignal.abort() }),
    ];
    return Promise.all(
      attempts
        .map(async (attempt) => attempt())
        .map((run) => run.catch((error) => error instanceof all.StatusError && error.code)),
    );
  }, entries);
  assert.deepEqual(codes, ['UNIMPLEMENTED', 'UNIMPLEMENTED', 'UNIMPLEMENTED', 'NOT_FOUND', 'CANCELLED']);
  assert.deepEqual(problems, []);
});
