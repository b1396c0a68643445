// What pays only over many runs is set up from the second on, and holds up no run that is in a hurry.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { backend, sketch } from '../support/cluster-runs.js';
import { compiledSession } from '../support/fast-path.js';

/** How many of three pieces of settling have been done after each of five runs. */
async function piecesAfter(run) {
  const s = sketch();
  const request = { feeds: s.feeds, fetches: [s.op('Tanh', [s.input([40, 40])]).name] };
  let pieces = 0;
  const session = compiledSession(s.graph, { ...backend, settle: () => ++pieces >= 3 });
  const counts = [];
  for (let i = 0; i < 5; i++) {
    await run(session, request);
    counts.push(pieces);
  }
  session.close();
  return counts;
}

test('a second run settles the back end', async () => {
  assert.deepEqual(await piecesAfter((session, request) => session.run(request)), [0, 3, 3, 3, 3]);
});

test('runs that are asynchronous or have a deadline each do one piece of that', async () => {
  for (const run of [
    (session, request) => session.runAsync(request),
    (session, request) => session.run({ ...request, timeoutMs: 1e7 }),
  ])
    assert.deepEqual(await piecesAfter(run), [0, 1, 2, 3, 3]);
});
