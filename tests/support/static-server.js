// A web server on the loopback interface, which like most hosts lists no folders.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join } from 'node:path';

const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.mjs': 'text/javascript', '.css': 'text/css' };

export const STRICT_POLICY = { 'content-security-policy': "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'" };
export const ISOLATED = { 'cross-origin-opener-policy': 'same-origin', 'cross-origin-embedder-policy': 'require-corp' };

async function contentAt(routes, path) {
  if (routes[path] !== undefined && !path.endsWith('/')) return routes[path];
  const mount = Object.keys(routes).find((start) => start.endsWith('/') && path.startsWith(start));
  if (!mount || path.split('/').includes('..')) return undefined;
  return readFile(join(routes[mount], path.slice(mount.length))).catch(() => undefined);
}

/**
 * A route that ends in a slash names a folder. Any other has text, bytes or a `(request, response)` handler, and
 * `otherwise` is the same for all that is not found. `requests` lists the paths that were asked for.
 */
export async function serve(routes, { headers = {}, otherwise } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const path = decodeURIComponent(new URL(request.url, 'http://localhost').pathname);
    requests.push(path);
    const content = (await contentAt(routes, path)) ?? otherwise;
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    if (typeof content === 'function') return content(request, response);
    response.statusCode = content !== undefined ? 200 : path === '/favicon.ico' ? 204 : 404;
    response.setHeader('content-type', TYPES[extname(path)] ?? 'application/octet-stream');
    return response.end(content);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: new URL(`http://127.0.0.1:${server.address().port}/`),
    requests,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
