import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { BACKENDS, compiledSession, observedRun, plainOps, Sketch } from '../support/fast-path.js';
import { seededRandom } from '../support/random.js';

const RUNS = 30;

/** Long sums of many kinds, each large enough to be shared between threads. */
function sums() {
  const sketch = new Sketch(seededRandom(1));
  const window = { strides: [1, 1, 1, 1], padding: 'SAME' };
  const image = sketch.input([2, 24, 24, 16]);
  const features = sketch.op('Conv2D', [image, sketch.input([3, 3, 16, 32])], window);
  const rows = sketch.op('Reshape', [features, [-1, 32]]);
  const outputs = [
    sketch.op('Conv2DBackpropFilter', [image, [3, 3, 16, 32], features], window),
    sketch.op('MatMul', [rows, rows], { transpose_a: true }),
    sketch.op('Softmax', [rows]),
    sketch.op('Sum', [rows, [0]]),
    sketch.op('Sum', [rows, [0, 1]]),
  ];
  return { graph: sketch.graph, request: { feeds: sketch.feeds, fetches: outputs.map((output) => output.name) } };
}

const bitsOf = (tensors) => Buffer.concat(tensors.map((tensor) => tensor.bytes()));

for (const backend of BACKENDS) {
  test(`${backend.target.name}: every run and every session gives the same bits, on a busy machine too`, async (t) => {
    const { graph, request } = sums();
    const [session, later] = [0, 1].map(() => compiledSession(graph, backend));
    t.after(() => [session, later].forEach((open) => open.close()));
    // The first run is made before the back end's workers have started, so one thread takes every tile.
    const { results, steps } = observedRun(session, request);
    assert.deepEqual(plainOps(steps), []);
    const first = bitsOf(results);

    const rival = new Worker('for (;;);', { eval: true });
    t.after(() => rival.terminate());
    await once(rival, 'online');
    for (let run = 0; run < RUNS; run++) {
      for (const open of [session, later]) assert.ok(first.equals(bitsOf(open.run(request))), `run ${run}`);
    }
  });
}
