import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { computes, deferOps, findGradient, findImplementation } from '../../dist/kernel/registry.js';
import { implementedOps, implementGradient, implementOp } from '../../dist/kernel/registry.js';
import { runScript } from '../support/run-script.js';

test('a deferred family is listed at once, and is loaded when an op or a gradient is looked for', () => {
  const loaded = [];
  const gradient = () => [];
  deferOps({ First: true, Mark: false }, () => {
    loaded.push('first');
    implementOp('First', { kernel: () => [] });
    implementOp('Mark', {});
  });
  deferOps({ Second: true }, () => {
    loaded.push('second');
    implementOp('Second', { kernel: () => [] });
    implementGradient('First', gradient);
  });
  assert.ok(implementedOps().includes('Second'));
  assert.deepEqual(
    [computes('First'), computes('Mark'), findImplementation('Third'), loaded],
    [true, false, undefined, []],
  );
  assert.ok(findImplementation('Mark'));
  assert.deepEqual(loaded, ['first']);
  assert.equal(findGradient('First'), gradient);
  assert.deepEqual(loaded, ['first', 'second']);
});

test('the bundle has every op, and reads a family only when it is used', () => {
  const { stdout, stderr } = runScript(
    `import { createRequire } from 'node:module';
     import * as tf from 'millrace';
     const read = () => Object.keys(createRequire(import.meta.url).cache).flatMap((path) => /ops-(\\w+)\\.cjs$/.exec(path)?.[1] ?? []).sort();
     const atFirst = read();
     const upper = tf.ops.stringUpper('a').toJS();
     const afterText = read();
     console.log(JSON.stringify({ names: Object.keys(tf.ops), atFirst, upper, afterText }));`,
  );
  assert.equal(stderr, '');
  assert.deepEqual(JSON.parse(stdout), { names: Object.keys(tf.ops), atFirst: [], upper: 'A', afterText: ['text'] });
});

test('the bundle reads the protobuf library only when a message is needed', () => {
  const { stdout, stderr } = runScript(
    `import { createRequire } from 'node:module';
     import * as tf from 'millrace';
     const isRead = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.endsWith('protobuf.cjs'));
     const atFirst = isRead();
     new tf.Graph().toGraphDef();
     console.log(JSON.stringify([atFirst, isRead()]));`,
  );
  assert.equal(stderr, '');
  assert.deepEqual(JSON.parse(stdout), [false, true]);
});
