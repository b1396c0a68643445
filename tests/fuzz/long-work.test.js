// Small inputs that once made for hours of work, which no deadline could stop.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseJson } from '../../dist/cli/json.js';
import { matchingPaths } from '../../dist/formats/glob.js';
import * as tf from '../../dist/index.js';
import { MemoryFiles } from '../../dist/platform/memory-files.js';
import { add, constant, failure, placeholder } from '../support/graphs.js';

test('a JSON string with many quotes in it, which is never closed, is read once', () => {
  for (const end of ['', '\\', '\\\n"'])
    assert.throws(() => parseJson(`"${'\\"'.repeat(2 ** 19)}${end}`), failure('INVALID_ARGUMENT', /not valid JSON/));
});

test('a file pattern with many brackets in it, which are never closed, is read once', () => {
  const files = new MemoryFiles('/files', new Map([['a[b', new Uint8Array()]]));
  assert.deepEqual(matchingPaths(files, `/files/[a]${'['.repeat(2 ** 20)}`), []);
  assert.deepEqual(matchingPaths(files, '/files/[a-c][?'), ['/files/a[b']);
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
