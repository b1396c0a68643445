// Small inputs that once made for hours of work, which no deadline could stop.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseJson } from '../../dist/cli/json.js';
import * as tf from '../../dist/index.js';
import { add, constant, failure, placeholder } from '../support/graphs.js';

test('a JSON string with many quotes in it, which is never closed, is read once', () => {
  for (const end of ['', '\\', '\\\n"'])
    assert.throws(() => parseJson(`"${'\\"'.repeat(2 ** 19)}${end}`), failure('INVALID_ARGUMENT', /not valid JSON/));
});

test('a reduction of a broadcast that no memory could hold is refused, as on the plain path', () => {
  for (const type of ['Max', 'Sum']) {
    const graph = new tf.Graph();
    const spread = add(graph, 'BroadcastTo', [
      placeholder(graph, 'x'),
      constant(graph, [2 ** 22, 2 ** 22, 2], 'int32'),
    ]);
    const y = add(graph, type, [spread, constant(graph, [0, 1], 'int32')]);
    const session = new tf.Session(graph);
    assert.throws(() => session.run({ feeds: { x: [1, 2] }, fetches: [y] }), failure('RESOURCE_EXHAUSTED'));
    session.close();
  }
});
