// Serves the demo to this computer alone: npm run demo [-- --port 8080]
import { build } from 'esbuild';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, extname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const TYPES = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.png': 'image/png',
};
const HEADERS = {
  'content-security-policy': "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; connect-src *",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-embedder-policy': 'require-corp',
};

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

function filesOf(folder, route) {
  return readdirSync(inProject(folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [route + relative(inProject(folder), path).replaceAll(sep, '/'), readFileSync(path)]);
}

/** The demo uses the package's own files for browsers, as they are. */
const packageAsItIs = {
  name: 'package',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^millrace/ }, ({ path }) => ({
      path: `/millrace/${path.split('/')[1] ?? 'index'}.js`,
      external: true,
    })),
};

const { outputFiles } = await build({
  entryPoints: { page: inProject('demo/page/main.ts'), worker: inProject('demo/worker/main.ts') },
  outdir: '/',
  bundle: true,
  format: 'esm',
  write: false,
  plugins: [packageAsItIs],
});

const files = new Map([
  ...['index.html', 'style.css'].map((name) => [`/${name}`, readFileSync(inProject(`demo/${name}`))]),
  ...outputFiles.map(({ path, contents }) => [`/${basename(path)}`, contents]),
  ...filesOf('dist/browser', '/millrace/'),
  ...filesOf('examples/digits', '/digits/'),
]);

const { port } = parseArgs({ options: { port: { type: 'string', default: process.env.PORT ?? '0' } } }).values;
const server = createServer((request, response) => {
  const path = request.url.split('?')[0].replace(/^\/$/, '/index.html');
  const status = files.has(path) ? 200 : path === '/favicon.ico' ? 204 : 404;
  response.writeHead(status, { ...HEADERS, 'content-type': TYPES[extname(path)] ?? 'application/octet-stream' });
  response.end(files.get(path));
});
server.on('error', (error) => {
  console.error(`Cannot serve the demo: ${error.message}`);
  process.exitCode = 1;
});
server.listen(Number(port), '127.0.0.1', () =>
  console.log(`The demo is at http://127.0.0.1:${server.address().port}/`),
);
