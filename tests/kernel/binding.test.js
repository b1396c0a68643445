import assert from 'node:assert/strict';
import { test } from 'node:test';
import { toTensor } from '../../dist/core/literal.js';
import { canonicalAttr } from '../../dist/kernel/attrs.js';
import { BoundOp } from '../../dist/kernel/bound-op.js';
import { STATELESS } from '../../dist/kernel/compose.js';
import { VariableCell } from '../../dist/kernel/variable-cell.js';
import '../../dist/ops/index.js';
import { status } from '../support/eager.js';

const invalid = (message) => status('INVALID_ARGUMENT', message);
const canonical = (type, value, rest) => canonicalAttr({ name: 'a', type, ...rest }, value);
const attrsOf = (...args) => ({ ...BoundOp.of(...args).attrs });

test('attr values have one form', () => {
  assert.deepEqual([canonical('int', 5n), canonical('int', 2n ** 60n, { exact: true })], [5, 2n ** 60n]);
  assert.equal(canonical('float', 0.1), Math.fround(0.1));
  assert.equal(canonical('float', 2n), 2);
  assert.equal(canonical('string', Uint8Array.of(97), { exact: true }), 'a');
  assert.deepEqual(canonical('string', Uint8Array.of(255), { exact: true }), Uint8Array.of(255));
  assert.deepEqual(canonical('list(shape)', [null, [-1]]), [null, [-1]]);
  assert.deepEqual(canonical('func', 'f'), { name: 'f', attrs: {} });
});

test('attr values of the wrong type are refused by name', () => {
  const wrong = {
    int: [0.5, '1', NaN, 2n ** 63n, 1e30],
    float: ['1', null],
    bool: [1],
    string: [1],
    type: ['float', 1],
    shape: [[-2], [0.5], 3, new Array(1), new Array(255).fill(1)],
    tensor: [[1]],
    func: [null, {}, () => {}, { name: 'f', attrs: null }],
    'list(int)': [1, ['1'], [[1]], new Array(1)],
  };
  for (const [type, values] of Object.entries(wrong)) {
    for (const value of values)
      assert.throws(() => canonical(type, value), invalid(/attr 'a' must be of type/), `${type} ${value}`);
  }
});

test('allowed values and minimums hold', () => {
  assert.throws(
    () => canonical('string', 'same', { allowed: ['SAME', 'VALID'] }),
    invalid(/one of SAME, VALID, but is 'same'/),
  );
  assert.throws(
    () => canonical('list(type)', ['bool'], { allowed: ['int8'] }),
    invalid(/one of int8, but is \['bool'\]/),
  );
  assert.throws(() => canonical('int', 0, { minimum: 1 }), invalid(/at least 1/));
  assert.throws(() => canonical('list(int)', [5], { minimum: 2 }), invalid(/list of at least 2/));
});

test('inputs imply types and lengths, and defaults fill the rest', () => {
  assert.deepEqual(attrsOf('ConcatV2', ['int8', 'int8', 'int8', 'int64']), { N: 3, T: 'int8', Tidx: 'int64' });
  assert.deepEqual(attrsOf('DynamicStitch', ['int32', 'int32', 'bool', 'bool']), { N: 2, T: 'bool' });
  assert.deepEqual(attrsOf('IdentityN', ['bool', 'string'], { _hint: 1, T: undefined }), { T: ['bool', 'string'] });
  assert.deepEqual(attrsOf('Shape', ['bool']), { T: 'bool', out_type: 'int32' });
  assert.deepEqual(BoundOp.of('Split', ['int32', 'bool'], { num_split: 2 }).outputTypes, ['bool', 'bool']);
});

test('a call that does not fit the signature says why', () => {
  const refused = (message, ...args) => assert.throws(() => BoundOp.of(...args), invalid(message));
  refused(/input 1 \('y'\) must be int8, but is int16/, 'Add', ['int8', 'int16']);
  refused(/expected 2 inputs, but got 3/, 'Add', ['int8', 'int8', 'int8']);
  refused(/input 'y' is missing/, 'Add', ['int8']);
  refused(/attr 'T' must be one of/, 'Sqrt', ['bool']);
  refused(/attr 'N' must be at least 2/, 'ConcatV2', ['int8', 'int32']);
  refused(/attr 'DstT' \(type\) is missing/, 'Cast', ['int8']);
  refused(/no attr 'axis'; the attrs are: none/, 'NoOp', [], { axis: 0 });
  refused(/several lists: give the attrs/, 'ParseExample', ['string', 'string']);
  refused(/cannot be a list of 2000000/, 'Unpack', ['int8'], { num: 2e6 });
  assert.throws(() => BoundOp.of('__proto__', []), status('NOT_FOUND'));
});

test('a reference is read unless the op takes the variable itself', () => {
  const cell = new VariableCell('v', 'float32');
  const [neg, assign] = [BoundOp.of('Neg', ['float32']), BoundOp.of('Assign', ['float32', 'float32'])];
  assert.throws(() => neg.compute([cell], STATELESS), status('FAILED_PRECONDITION', /'v'/));
  assert.equal(assign.compute([cell, toTensor(2)], STATELESS)[0], cell);
  assert.equal(neg.compute([cell], STATELESS)[0].toJS(), -2);
});

test("a kernel's results are checked, and an op without a kernel is UNIMPLEMENTED", () => {
  const op = BoundOp.of('Neg', ['float32']);
  for (const results of [undefined, [], [null], [toTensor(1n)], toTensor(1)]) {
    assert.throws(() => op.checkResults(results), status('INTERNAL', /must be \[float32\]/));
  }
  assert.throws(
    () => BoundOp.of('TPUOrdinalSelector', []).compute([], STATELESS),
    status('UNIMPLEMENTED', /not implemented/),
  );
  assert.throws(
    () => BoundOp.of('Switch', ['int8', 'bool']).compute([], STATELESS),
    status('UNIMPLEMENTED', /only in a graph/),
  );
});
