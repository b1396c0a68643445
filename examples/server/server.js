// Serves the newest version of a model: node examples/server/server.js FOLDER [--port 8501] [--host 127.0.0.1]
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Versions } from './versions.js';

const TIMEOUT_MS = 10_000;
const MAX_BODY_BYTES = 16 << 20;
const HTTP_STATUS = { INVALID_ARGUMENT: 400, NOT_FOUND: 404, RESOURCE_EXHAUSTED: 413, DEADLINE_EXCEEDED: 504 };

const { values: options, positionals } = parseArgs({
  options: {
    host: { type: 'string', default: '127.0.0.1' },
    port: { type: 'string', default: '8501' },
    'poll-ms': { type: 'string', default: '1000' },
  },
  allowPositionals: true,
});

const refusal = (code, message) => Object.assign(new Error(message), { code });

async function* bodyOf(request) {
  let length = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    if ((length += chunk.length) > MAX_BODY_BYTES)
      throw refusal('RESOURCE_EXHAUSTED', `a request may have ${MAX_BODY_BYTES} bytes`);
    yield chunk;
  }
}

async function predict(request, signal) {
  if (request.method !== 'POST' || request.url !== '/predict') throw refusal('NOT_FOUND', 'use POST /predict');
  const inputs = await json(bodyOf(request)).catch((error) => {
    throw error instanceof SyntaxError ? refusal('INVALID_ARGUMENT', `the body is not JSON: ${error.message}`) : error;
  });
  return versions.predict(inputs, { signal, timeoutMs: TIMEOUT_MS });
}

async function answer(request, response) {
  // A client that hangs up stops its run.
  const hungUp = new AbortController();
  response.once('close', () => hungUp.abort());
  response.setHeader('content-type', 'application/json');
  try {
    response.end(JSON.stringify(await predict(request, hungUp.signal)));
  } catch ({ code, message }) {
    request.resume();
    response.statusCode = HTTP_STATUS[code] ?? 500;
    response.end(JSON.stringify({ code, error: message }));
  }
}

const versions = new Versions(positionals[0]);
try {
  if (positionals.length !== 1) throw new Error('Name the folder that holds the numbered versions of a model.');
  const version = await versions.refresh();
  const server = createServer(answer).listen(Number(options.port), options.host);
  await once(server, 'listening');
  console.log(`Serving version ${version} at http://${options.host}:${server.address().port}/predict`);
} catch (error) {
  console.error(error.message);
  process.exit(2);
}

// A version that is still being copied fails to load, and is tried again.
for (let complaint; ;) {
  await setTimeout(Number(options['poll-ms']));
  try {
    const version = await versions.refresh();
    if (version) console.log(`Swapped in version ${version}`);
  } catch ({ message }) {
    if (message !== complaint) console.log(`Keeping the present version: ${(complaint = message)}`);
  }
}
