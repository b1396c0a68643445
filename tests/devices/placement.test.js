import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { assertRecorded, fullName, inFreshProcess, RECORDED, status } from '../support/eager.js';

tf.configure({ cpuDevices: 4 });

const x = tf.tensor([1, 2]);
const namesRecordedAs = (mode) =>
  Object.keys(RECORDED)
    .filter((name) => name.startsWith(`${mode} `) && !name.includes('graph'))
    .map((name) => name.slice(mode.length + 1));

test('there are as many CPUs as were configured', () => {
  assert.deepEqual(tf.listDevices(), ['CPU:0', 'CPU:1', 'CPU:2', 'CPU:3'].map(fullName));
});

test('names mean what they do to TensorFlow, and placement is soft by default', () => {
  const names = namesRecordedAs('soft');
  assert.ok(names.length > 30);
  for (const name of names) assertRecorded(`soft ${name}`, () => tf.withDevice(name, () => tf.ops.neg(x)).device);
});

test('strict placement refuses an absent device, once an op runs', () => {
  const names = namesRecordedAs('strict');
  const [results, idle] = inFreshProcess(`
    tf.configure({ cpuDevices: 4, softPlacement: false });
    const results = ${JSON.stringify(names)}.map((name) => {
      try {
        return { value: tf.withDevice(name, () => tf.ops.neg(1)).device };
      } catch (error) {
        return { error: error.code };
      }
    });
    console.log(JSON.stringify([results, tf.withDevice('/device:GPU:0', () => 'entered')]));`);
  assert.deepEqual(
    results,
    names.map((name) => RECORDED[`strict ${name}`]),
  );
  assert.equal(idle, 'entered');
});

test('an op follows its scope or its resource, but not its other inputs', () => {
  const far = tf.withDevice('/cpu:1', () => new tf.Variable(1));
  assertRecorded('op on an input from CPU:1', () => tf.ops.neg(x.copyTo('/cpu:1')).device);
  assertRecorded('read of a variable on CPU:1', () => far.read().device);
  assert.equal(tf.ops.identity(x.copyTo('/cpu:1')).device, fullName('CPU:0'));
  assert.equal(tf.withDevice('/cpu:2', () => far.read()).device, fullName('CPU:1'));
  assert.equal(tf.withDevice('/cpu:2', () => tf.tensor(1)).device, fullName('CPU:2'));
});

test('each CPU has its own named resources', () => {
  const handleOn = (device) =>
    tf.withDevice(device, () => tf.ops.varHandleOp({ dtype: 'float32', shape: [], sharedName: 'v' }));
  tf.ops.assignVariableOp(handleOn('/cpu:1'), 1);
  assert.deepEqual(
    ['/cpu:0', '/cpu:1'].map((device) => tf.ops.varIsInitializedOp(handleOn(device)).toJS()),
    [false, true],
  );
});

test('scopes nest, merge and end with an exception', () => {
  const here = () => tf.ops.neg(x).device;
  tf.withDevice('/cpu:1', () => {
    assert.equal(tf.withDevice('/cpu:2', here), fullName('CPU:2'));
    assert.equal(tf.withDevice('/job:localhost', here), fullName('CPU:1'));
    assert.throws(() => tf.withDevice('/cpu:3', () => tf.ops.neg('text')), status('INVALID_ARGUMENT'));
    assert.equal(here(), fullName('CPU:1'));
  });
  assert.equal(here(), fullName('CPU:0'));
  assert.throws(() => tf.withDevice('/cpu:1'), status('INVALID_ARGUMENT', /a function/));
  assert.throws(() => tf.withDevice(null, here), status('INVALID_ARGUMENT', /not a device name/));
});

test('a copy keeps its values, and its device must exist even where placement is soft', async () => {
  const copy = x.copyTo('/device:CPU:1');
  assert.deepEqual([copy.toJS(), copy.device, copy.backingDevice], [[1, 2], fullName('CPU:1'), fullName('CPU:1')]);
  assert.deepEqual([x.device, x.backingDevice], [fullName('CPU:0'), fullName('CPU:0')]);
  for (const back of [copy.copyTo('/cpu:0'), await copy.toHost(), await x.toHost()]) {
    assert.deepEqual([back.toJS(), back.device], [[1, 2], fullName('CPU:0')]);
  }
  assert.throws(() => x.copyTo('/device:GPU:0'), status('INVALID_ARGUMENT', /no device \/device:GPU:0.*CPU:3/));
  assert.throws(() => x.copyTo('CPU:1'), status('INVALID_ARGUMENT', /not a device name/));
});

test('configure checks its settings, and comes before first use', () => {
  for (const bad of [{ cpuDevices: 0 }, { softPlacement: 'no' }, { seed: 0.5 }]) {
    assert.throws(() => tf.configure(bad), status('INVALID_ARGUMENT', new RegExp(Object.keys(bad)[0])));
  }
  tf.listDevices();
  assert.throws(() => tf.configure({ cpuDevices: 2 }), status('FAILED_PRECONDITION'));
});
