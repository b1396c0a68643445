// The kernel context, through users' ops. The built-in ops that call the same methods are compared with TensorFlow's
// answers in the recorded scenarios of variables and variants.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as tf from '../../dist/index.js';
import { defineOp } from '../../dist/kernel.js';
import { decodeMessage, encodeMessage } from '../../dist/proto/codec.js';
import { assertFails } from '../support/status.js';

let defined = 0;
function define(kernel, inputs, outputs = [], attrs = []) {
  const name = `Op${defined++}`;
  defineOp(name, { inputs, outputs, attrs, kernel });
  return name;
}

/** Gives what `body` returns as the kernel of an op on `tensors`. */
function inKernel(tensors, body) {
  let result;
  const inputs = tensors.map(({ dtype }, i) => `input${i}: ${dtype}`);
  const op = define((context) => void (result = body(context)), inputs);
  tf.executeOp(op, tensors);
  return result;
}

const newHandle = () => tf.ops.varHandleOp({ dtype: 'float32', shape: null, sharedName: `v${defined++}` });
const read = (handle, dtype = 'float32') => tf.ops.readVariableOp(handle, { dtype });
const bufferOf = (tensor) => inKernel([tensor], (context) => context.view(tensor));
const ownBuffer = (v, options) => inKernel([v.handle], (context) => context.variable(0, options).data());

/** A graph with a reference variable of shape [2], and the means to add and run nodes. */
function referenceGraph() {
  const graph = new tf.Graph();
  const session = new tf.Session(graph);
  const add = (type, inputs, attrs = {}) => graph.addOperation(type, inputs, attrs).outputs[0];
  const constant = (value) => add('Const', [], { value: tf.tensor(value), dtype: 'float32' });
  const run = (...outputs) => session.run({ fetches: outputs.map(({ name }) => name) }).map((value) => value.toJS());
  const variable = () => add('VariableV2', [], { dtype: 'float32', shape: [2] });
  return { add, constant, run, variable };
}

test('a resource is fetched and fed as a serialized handle', () => {
  const graph = new tf.Graph();
  const add = (name, type, inputs, attrs = {}) => graph.addOperation(type, inputs, attrs, { name }).outputs[0];
  const handle = add('v', 'VarHandleOp', [], { dtype: 'float32', shape: [], shared_name: 'weight', container: 'c' });
  add('set', 'AssignVariableOp', [handle, add('x', 'Placeholder', [], { dtype: 'float32' })]);
  add('get', 'ReadVariableOp', [add('h', 'Placeholder', [], { dtype: 'resource' })], { dtype: 'float32' });
  const session = new tf.Session(graph);
  const [fetched] = session.run({ feeds: { 'x:0': 4 }, fetches: ['v:0'], targets: ['set'] });
  assert.equal(session.run({ fetches: ['v:0'] })[0], fetched);
  const { container, name, dtypesAndShapes } = decodeMessage('ResourceHandleProto', fetched.bytes());
  assert.deepEqual([container, name, dtypesAndShapes[0].dtype], ['c', 'weight', 1]);

  const get = (bytes, from = session) =>
    from.run({ feeds: { 'h:0': tf.Tensor.fromBytes('resource', [], bytes) }, fetches: ['get:0'] })[0].toJS();
  assert.equal(get(fetched.bytes()), 4);
  assert.equal(get(encodeMessage('ResourceHandleProto', { container, name })), 4);
  assert.equal(get(new tf.Variable(6).handle.bytes()), 6);
  assertFails(() => get(fetched.bytes(), new tf.Session(graph)), 'FAILED_PRECONDITION', /weight/);
  assertFails(() => get(Uint8Array.of(255, 255)), 'INVALID_ARGUMENT', /ResourceHandleProto/);
  assertFails(() => tf.Tensor.fromBytes('resource', [1], fetched.bytes()), 'INVALID_ARGUMENT', /scalar/);
  const pair = tf.ops.pack([fetched, fetched]);
  assertFails(() => session.run({ feeds: { 'h:0': pair }, fetches: ['get:0'] }), 'INVALID_ARGUMENT', /scalar/);
});

test('copy-on-write: reads share the buffer, and an update copies it only then', () => {
  const v = new tf.Variable([1, 2]);
  const [first, second] = [v.read(), v.read()];
  assert.equal(bufferOf(first), bufferOf(second));
  const own = ownBuffer(v);
  assert.notEqual(own, bufferOf(first));
  own[0] = 9;
  assert.equal(ownBuffer(v), own);
  assert.deepEqual(first.toJS(), [1, 2]);
  assert.deepEqual(v.read().toJS(), [9, 2]);
});

for (const [access, enter] of Object.entries({
  'a gather': (v) => tf.ops.resourceGather(v, [0], { dtype: 'float32' }),
  'a sparse view': (v) => ownBuffer(v, { sparse: true }),
  'a sparse lock': (v) => inKernel([v.handle], (context) => context.lockVariables([0], { sparse: true }).close()),
})) {
  test(`copy-on-read: after ${access}, reads copy until it is disabled`, () => {
    const v = new tf.Variable([1, 2]);
    enter(v);
    const assigned = tf.tensor([3, 4]);
    v.assign(assigned);
    const own = ownBuffer(v);
    const before = v.read();
    assert.notEqual(bufferOf(before), own);
    tf.ops.resourceScatterAdd(v, [1], [10]);
    assert.deepEqual([...own], [3, 14]);
    assert.deepEqual(
      [before.toJS(), assigned.toJS()],
      [
        [3, 4],
        [3, 4],
      ],
    );
    tf.ops.disableCopyOnRead(v);
    assert.equal(bufferOf(v.read()), own);
  });
}

test('assignVariable creates, and may change the shape and even the dtype', () => {
  const handle = newHandle();
  const assign = (value, options) =>
    inKernel([handle], (context) => context.assignVariable(0, tf.tensor(value), options));
  assign([1, 2], { validateShape: true });
  assertFails(() => assign([1], { validateShape: true }), 'INVALID_ARGUMENT', /\[2\].*\[1\]/);
  assert.deepEqual(read(handle).toJS(), [1, 2]);
  assign('text');
  assert.equal(read(handle, 'string').toJS(), 'text');
  assertFails(() => tf.ops.assignVariableOp(handle, 1), 'INVALID_ARGUMENT', /string/);
});

test('updateVariable applies the update to an unshared buffer of the same shape', () => {
  const v = new tf.Variable([2, 3]);
  const before = v.read();
  const multiply = (handle, factors) =>
    inKernel([handle], (context) =>
      context.updateVariable(0, tf.tensor(factors), (target, value) => {
        value.data().forEach((factor, i) => (context.view(target)[i] *= factor));
      }),
    );
  multiply(v.handle, [10, 100]);
  assert.deepEqual(
    [before.toJS(), v.read().toJS()],
    [
      [2, 3],
      [20, 300],
    ],
  );
  assertFails(() => multiply(v.handle, 2), 'INVALID_ARGUMENT', /shape/);
  assertFails(() => multiply(newHandle(), 2), 'NOT_FOUND');
});

test('a view that escapes as an output or into another variable stops changing', () => {
  const [v, other] = [new tf.Variable([1, 2]), new tf.Variable([0, 0])];
  const leak = define(
    (context) => {
      const view = context.variable(0);
      context.assignVariable(1, view);
      return [view, tf.ops.reshape(view, [2, 1])];
    },
    ['v: resource', 'other: resource'],
    ['a: float', 'b: float'],
  );
  const escaped = tf.executeOp(leak, [v, other]);
  ownBuffer(v).fill(7);
  for (const tensor of [...escaped, other.read()]) assert.deepEqual([...tensor.data()], [1, 2]);
});

test('variable refuses what is missing, and sparse variant access to another dtype', () => {
  assertFails(() => ownBuffer({ handle: newHandle() }), 'NOT_FOUND');
  assertFails(() => ownBuffer(new tf.Variable(1), { sparse: true, variant: true }), 'INVALID_ARGUMENT', /variant/);
  assertFails(() => ownBuffer({ handle: tf.tensor(1) }), 'INVALID_ARGUMENT', /handle/);
});

test('assignRef gives the same reference, and checks shapes and its source', () => {
  const { add, constant, run, variable } = referenceGraph();
  const assign = define(
    (context, [, value]) => context.assignRef(0, value, { validateShape: context.attrs.check, useLocking: true }),
    ['ref: Ref(float)', 'value: float'],
    ['out: Ref(float)'],
    ['check: bool = true'],
  );
  const v = variable();
  assertFails(() => run(add('Identity', [v])), 'FAILED_PRECONDITION');
  assertFails(() => run(add(assign, [v, constant([1])])), 'INVALID_ARGUMENT');
  run(add('AssignAdd', [add(assign, [v, constant([1, 2])]), constant([10, 10])]));
  assert.deepEqual(run(v), [[11, 12]]);
  assert.deepEqual(run(add(assign, [v, constant([5])], { check: false })), [[5]]);

  const references = [['to: Ref(float)', 'from: Ref(float)'], ['out: Ref(float)']];
  const copy = define((context, [, from]) => [context.assignRef(0, from, { validateShape: false })], ...references);
  assertFails(() => run(add(copy, [v, variable()])), 'INTERNAL', /not initialized/);
  const w = variable();
  const increment = add('AssignAdd', [v, constant([1, 1])]);
  for (const step of [add(assign, [v, constant([0, 5])], { check: false }), increment, add(copy, [w, v]), increment])
    run(step);
  assert.deepEqual(run(v, w), [
    [2, 7],
    [1, 6],
  ]);
  assertFails(() => inKernel([tf.tensor(1)], (context) => context.assignRef(0, tf.tensor(1))), 'INVALID_ARGUMENT');
});

test('a reference is written in place and forwarded; forwarding a resource gives nothing', () => {
  const { add, constant, run, variable } = referenceGraph();
  const bump = define(
    (context) => {
      assert.deepEqual([context.isRef(0), context.isRef(1)], [true, false]);
      context.variable(0, { sparse: true }).data()[1] += context.input('step').toJS();
      return context.forwardRef(0);
    },
    ['ref: Ref(float)', 'step: float'],
    ['out: Ref(float)'],
  );
  const v = variable();
  const twice = add(bump, [add(bump, [v, constant(1)]), constant(10)]);
  assertFails(() => run(twice), 'FAILED_PRECONDITION');
  run(add('Assign', [v, constant([0, 0])]));
  assert.deepEqual(run(twice), [[0, 11]]);
  assert.deepEqual(
    inKernel([newHandle()], (context) => context.forwardRef(0)),
    [],
  );
  const byValue = define((_, inputs) => inputs, ['ref: Ref(float)'], ['out: Ref(float)']);
  assertFails(() => run(add(byValue, [v])), 'INTERNAL', /reference/);
});

test('a temporary variable lives for one run, under a name of its own', () => {
  const { add, constant, run } = referenceGraph();
  const spec = { dtype: 'float32', shape: [2] };
  const create = define((context) => context.temporaryVariable('t', spec), [], ['ref: Ref(float)']);
  const destroy = (name, index = 0, input = 'ref: Ref(float)') =>
    define((context) => context.destroyTemporaryVariable(name, index), [input], ['value: float']);
  const sum = add('AssignAdd', [add(create, []), constant([1, 2])]);
  for (const output of [sum, sum, add(destroy('t'), [sum])]) assert.deepEqual(run(output), [[1, 2]]);
  assertFails(() => run(sum, add(create, [])), 'ALREADY_EXISTS');
  assertFails(() => run(add(destroy('other'), [sum])), 'NOT_FOUND');
  assertFails(() => run(add(destroy('t', 1), [sum])), 'INVALID_ARGUMENT');
  assertFails(() => run(add(destroy('t', 0, 'x: float'), [constant(1)])), 'INVALID_ARGUMENT');
  for (let call = 0; call < 2; call++) assert.deepEqual(tf.executeOp(create, [])[0].toJS(), [0, 0]);
  const huge = { dtype: 'float32', shape: [2 ** 40] };
  assertFails(() => inKernel([], (context) => context.temporaryVariable('t', huge)), 'RESOURCE_EXHAUSTED');
});

test('each variable is locked once, shared or exclusively, until the lock or the kernel ends', () => {
  const [a, b] = [new tf.Variable(1), new tf.Variable(2)];
  const lock = (v, exclusive) => inKernel([v.handle], (context) => void context.lockVariables([0], { exclusive }));
  const refused = (action) => assertFails(action, 'FAILED_PRECONDITION', /locked/);
  inKernel([b.handle, a.handle, b.handle], (context) => {
    const exclusive = context.lockVariables([0, 1, 2], { exclusive: true });
    refused(() => lock(a, false));
    refused(() => tf.ops.resourceApplyGradientDescent(b, 1, 1));
    exclusive[Symbol.dispose]();
    exclusive.close();
    context.lockVariables([0]);
    lock(b, false);
    refused(() => lock(b, true));
    // The older variable is locked first, and is let go when the newer one is refused.
    refused(() => context.lockVariables([0, 1], { exclusive: true }));
    lock(a, true);
  });
  lock(b, true);
  assertFails(() => lock({ handle: newHandle() }, true), 'INTERNAL');
});

test('references alone are locked only when asked', () => {
  const { add, constant, run, variable } = referenceGraph();
  const lockTwice = (first) =>
    define(
      (context) => {
        context.lockVariables([0], { exclusive: first });
        context.lockVariables([0], { exclusive: true });
        return context.assignRef(0, tf.tensor([3, 4]), { useLocking: true });
      },
      ['ref: Ref(float)'],
      ['out: Ref(float)'],
    );
  const v = add('Assign', [variable(), constant([1, 2])]);
  assertFails(() => run(add(lockTwice(true), [v])), 'FAILED_PRECONDITION', /locked/);
  assert.deepEqual(run(add(lockTwice(false), [v])), [[3, 4]]);
});

test('inputs are found by name and index, and shape attrs by name', () => {
  const op = define(
    (context) => {
      assert.equal(context.input('last').toJS(), 3);
      assertFails(() => context.input('parts'), 'INVALID_ARGUMENT', /list/);
      assertFails(() => context.input('none'), 'INVALID_ARGUMENT');
      for (const index of [-1, 3, 0.5]) assertFails(() => context.isRef(index), 'OUT_OF_RANGE');
      assertFails(() => context.shapeAttr('none'), 'NOT_FOUND');
      assertFails(() => context.shapeAttr('N'), 'INVALID_ARGUMENT');
      return [context.shapeAttr('shape', { rank: 2 })];
    },
    ['parts: N * float', 'last: float'],
    ['sizes: int32'],
    ['N: int', 'shape: shape'],
  );
  const run = (shape) => tf.executeOp(op, [1, 2, 3], { shape })[0].toJS();
  assert.deepEqual(run([4, 5]), [4, 5]);
  for (const shape of [[4], [4, -1], null]) assertFails(() => run(shape), 'INVALID_ARGUMENT', /shape/);
});

test("variants are added and zeroed with the caller's functions", () => {
  const [list, optional] = [tf.ops.tensorListFromTensor, tf.ops.optionalFromValue];
  const stack = (handle) => tf.ops.tensorListStack(handle, -1, { elementDtype: 'float32' }).toJS();
  const unwrap = (handle) => tf.ops.optionalGetValue(handle, { outputTypes: ['variant'], outputShapes: [[]] })[0];
  const multiply = (...terms) => inKernel(terms, (context) => context.addVariants(tf.ops.mul))[0];
  const ones = (input) => inKernel([input], (context) => context.zerosLikeVariant(tf.onesLike))[0];
  const [full, partial] = [list([2, 3], -1), tf.ops.tensorListResize(list([5], -1), 2)];
  assert.deepEqual(stack(multiply(full, partial, full)), [20, 9]);
  assert.deepEqual(stack(unwrap(multiply(optional([full]), optional([full])))), [4, 9]);
  assert.deepEqual(stack(unwrap(ones(optional([partial])))), [1, 0]);
  assertFails(() => multiply(full, list([1], -1)), 'INVALID_ARGUMENT');
  assertFails(() => multiply(full, optional([1])), 'INTERNAL');
  for (const wrong of [tf.ops.pack([full]), tf.tensor(1)]) {
    assertFails(() => multiply(wrong, wrong), 'INVALID_ARGUMENT');
    assertFails(() => ones(wrong), 'INVALID_ARGUMENT');
  }
  const foreign = tf.Tensor.wrap('variant', [], [{ describe: () => '<foreign>' }]);
  assertFails(() => multiply(foreign, foreign), 'INTERNAL', /foreign/);
  assertFails(() => ones(foreign), 'INTERNAL', /foreign/);
});
