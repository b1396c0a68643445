// Real Chromium, for the tests in tests/system/.
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { ISOLATED, serve, STRICT_POLICY } from './static-server.js';

const QUIET = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
const TIMEOUT_MILLISECONDS = 120_000;

export const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const launchChromium = (args = []) =>
  chromium.launch({ executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium', args: [...QUIET, ...args] });

/** `problems` gathers what the page throws, and what its content security policy refuses. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage(options);
  const problems = [];
  page.setDefaultTimeout(TIMEOUT_MILLISECONDS);
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && problems.push(message.text()));
  await page.goto(String(url));
  return { page, problems };
}

/**
 * An empty page under the strict policy, closed when the test `t` ends. It can `import('/millrace/index.js')`, and
 * finds the project's folders at /examples/ and /tests/.
 */
export async function openEmptyPage(t, browser, { isolated = false, routes = {} } = {}) {
  const server = await serve(
    {
      '/index.html': '<!doctype html><title>Test</title>',
      '/millrace/': inProject('dist/browser'),
      '/examples/': inProject('examples'),
      '/tests/': inProject('tests'),
      ...routes,
    },
    { headers: { ...STRICT_POLICY, ...(isolated && ISOLATED) } },
  );
  t.after(() => server.close());
  const opened = await openPage(browser, new URL('index.html', server.url));
  t.after(() => opened.page.close());
  return { ...opened, server };
}

/** Drops files and folders of the disk on the page, as from a file manager. */
export async function dropFiles(page, files) {
  const session = await page.context().newCDPSession(page);
  for (const type of ['dragEnter', 'dragOver', 'drop'])
    await session.send('Input.dispatchDragEvent', {
      type,
      x: 200,
      y: 200,
      data: { items: [], files, dragOperationsMask: 1 },
    });
  await session.detach();
}
