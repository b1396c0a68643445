// Valid calls of the ops that take a variable, table, stack, tensor array, list or optional. Their makers are real ops.
import { tensor } from '../../../dist/index.js';
import { findOpDef } from '../../../dist/kernel/registry.js';
import { floats, int32, int64, text } from './values.js';

const F = 'float32';

export function variable(program, value, isRef = false) {
  const attrs = { dtype: value.dtype, shape: value.shape };
  const name = `v${program.steps.length}`;
  const [handle] = program.add(isRef ? 'VariableV2' : 'VarHandleOp', [], { ...attrs, shared_name: name }, []);
  program.add(isRef ? 'Assign' : 'AssignVariableOp', [handle, value], {}, []);
  return handle;
}

export function table(program, maker, keyType = 'int64') {
  const keys = (...values) => (keyType === 'string' ? text(values.map(String)) : int64(values));
  const attrs = { key_dtype: keyType, value_dtype: 'int64' };
  const row = maker.includes('OfTensors') ? [2] : [];
  if (row.length) attrs.value_shape = row;
  if (maker.includes('Dense')) attrs.initial_num_buckets = 8;
  if (!maker.startsWith('Anonymous')) attrs.shared_name = 'table';
  const reserved = findOpDef(maker).inputs.map((_, i) => keys(-1 - i).reshaped([]));
  const [handle] = program.add(maker, reserved, attrs, []);
  const values = row.length
    ? int64([
        [1, 2],
        [3, 4],
      ])
    : int64([1, 2]);
  return { handle, keys: keys(1, 2), values, fallback: int64(row.length ? [0, 0] : 0) };
}

export function tensorArray(program, version, isWritten) {
  const [handle] = program.add(
    `TensorArray${version}`,
    [int32(3)],
    { dtype: F, dynamic_size: true, clear_after_read: false },
    [],
  );
  if (isWritten)
    program.add(`TensorArrayScatter${version}`, [handle, int32([0, 1, 2]), floats(3, 2), floats()], {}, []);
  return handle;
}

export const list = (program) => program.add('TensorListFromTensor', [floats(3, 2), int32([2])])[0];

/** Adds the program's own op. Each argument takes the value of its name, or else `otherwise`'s. Unknown attrs are dropped. */
export function addByName(program, values, attrs = {}, otherwise = () => floats()) {
  const def = findOpDef(program.op);
  const known = Object.entries(attrs).filter(([name]) => def.attrs.some((attr) => attr.name === name));
  return program.add(
    program.op,
    def.inputs.map((arg) => values[arg.name] ?? otherwise(arg)),
    Object.fromEntries(known),
  );
}

function variableOp(program) {
  const { op } = program;
  const isCounter = op.endsWith('CountUpTo');
  const rows = op.includes('Sparse') ? floats(2, 2) : floats(3, 2);
  const handles = [];
  const values = {
    grad: rows,
    delta: rows,
    value: floats(3, 2),
    updates: floats(2, 2),
    indices: op.includes('Nd') ? int32([[2], [0]]) : int32([2, 0]),
    global_step: int64(2),
    lr_power: tensor(-0.5),
    begin: int32([0]),
    end: int32([3]),
    strides: int32([1]),
  };
  const attrs = isCounter ? { limit: 5, T: 'int32' } : { dtype: F };
  addByName(program, values, attrs, (arg) => {
    if (!arg.isRef && arg.type !== 'resource') return floats();
    handles.push([variable(program, isCounter ? int32(1) : floats(3, 2), arg.isRef), arg.isRef]);
    return handles.at(-1)[0];
  });
  if (op === 'DestroyResourceOp') return;
  for (const [handle, isRef] of handles)
    program.add(isRef ? 'Identity' : 'ReadVariableOp', [handle], isRef ? {} : { dtype: isCounter ? 'int32' : F });
}

function tableOp(program, random) {
  const { op } = program;
  const isMaker = op.includes('HashTable');
  const version = op.endsWith('V2') || op.startsWith('Anonymous') ? 'V2' : '';
  const kinds = op.startsWith('Initialize')
    ? ['HashTable']
    : ['MutableHashTable', 'MutableHashTableOfTensors', 'MutableDenseHashTable'];
  const maker = isMaker ? op : random.pick(op.includes('Import') ? kinds.slice(0, 2) : kinds) + version;
  const { handle, keys, values, fallback } = table(program, maker, random.pick(['int64', 'string']));
  const exported = { Tkeys: keys.dtype, Tvalues: 'int64' };
  if (!op.startsWith('Initialize'))
    program.add((maker.includes('Mutable') ? 'LookupTableInsert' : 'InitializeTable') + version, [
      handle,
      keys,
      values,
    ]);
  if (!isMaker) addByName(program, { table_handle: handle, keys, values, default_value: fallback }, exported);
  const { subject } = program;
  program.add(`LookupTableFind${version}`, [handle, keys, fallback]);
  program.add(`LookupTableExport${version}`, [handle], exported);
  program.subject = subject;
}

function stackOp(program) {
  const version = program.op.endsWith('V2') ? 'V2' : '';
  const [handle] = program.add(`Stack${version}`, version ? [int32(4)] : [], { elem_type: F }, []);
  program.add(`StackPush${version}`, [handle, floats(2)]);
  program.add(`StackPop${version}`, [handle], { elem_type: F });
  program.add(`StackClose${version}`, [handle]);
}

function tensorArrayOp(program) {
  const { op } = program;
  const version = op.endsWith('V2') ? 'V2' : 'V3';
  const isMaker = op === `TensorArray${version}`;
  const handle = tensorArray(program, version, !/Write|Scatter|Split/.test(op));
  const value = op.includes('Write') ? floats(2) : floats(3, 2);
  const values = {
    handle,
    value,
    index: int32(1),
    indices: int32([2, 0, 1]),
    lengths: int64([1, 1, 1]),
    shape_to_prepend: int32([2]),
  };
  const [result] = isMaker ? [] : addByName(program, values, { dtype: F, source: 'gradients' });
  if (op.includes('Close')) return;
  const { subject } = program;
  if (op.includes('Grad')) subject.fetch = [];
  program.add(`TensorArrayRead${version}`, [op.includes('Grad') ? result : handle, int32(1), floats()], { dtype: F });
  program.subject = subject;
}

function listOp(program) {
  const { op, steps } = program;
  const handle = findOpDef(op).inputs.some((arg) => arg.type === 'variant') && list(program);
  const values = {
    input_handles: op.endsWith('Batch') && program.add('Pack', [[handle, handle, handle]])[0],
    tensor: /PushBack$/.test(op) ? floats(2) : floats(3, 2),
    item: floats(2),
    element_shape: int32(op.endsWith('Split') ? [-1, 2] : [2]),
    indices: int32([2, 0, 1]),
    lengths: int64([1, 1, 1]),
    leading_dims: int64([]),
    index: int32(1),
  };
  const [result] = addByName(program, values, { element_dtype: F, shape_type: 'int32' }, (arg) =>
    arg.type === 'variant' ? handle : int32(4),
  );
  if (steps.at(-1).def.outputs[0].type === 'variant' && !op.endsWith('Batch'))
    program.add('TensorListStack', [result, int32(op.endsWith('Split') ? [1, 2] : [2])], { element_dtype: F });
}

function optionalOp(program) {
  const isNone = program.op === 'OptionalNone';
  const [optional] = isNone ? program.add('OptionalNone') : program.add('OptionalFromValue', [[floats(2), int32(1)]]);
  program.add('OptionalHasValue', [optional]);
  if (!isNone) program.add('OptionalGetValue', [optional], { output_types: [F, 'int32'], output_shapes: [[2], []] });
}

function raggedVariantOp(program, random) {
  const isBatched = program.op.endsWith('Gradient') || random.chance(0.5);
  const splits = [int64([0, 1, 3]), int64([0, 2, 2, 4])];
  const [encoded] = program.add('RaggedTensorToVariant', [splits, floats(4, 2)], { batched_input: isBatched });
  const ranks = { input_ragged_rank: isBatched ? 1 : 2, output_ragged_rank: 2 };
  program.add('RaggedTensorFromVariant', [encoded], { ...ranks, Tvalues: F });
  if (program.op.endsWith('Gradient'))
    program.add(program.op, [encoded, int64([0, 2, 4]), int32([4, 2])], { Tvalues: F });
}

function temporaryVariableOp(program) {
  const [reference] = program.add('TemporaryVariable', [], { dtype: F, shape: [3, 2], var_name: 't' }, []);
  program.add('DestroyTemporaryVariable', [reference], { var_name: 't' });
}

function variableMaker(program) {
  const isRef = program.op !== 'VarHandleOp';
  const [handle] = program.add(program.op, [], { dtype: F, shape: [3, 2], shared_name: 'v' }, []);
  program.add(isRef ? 'Assign' : 'AssignVariableOp', [handle, floats(3, 2)]);
  if (!isRef) program.add('ReadVariableOp', [handle], { dtype: F });
}

export const STATE_RECIPES = [
  [/TemporaryVariable/, temporaryVariableOp],
  [/^(VarHandleOp|Variable|VariableV2)$/, variableMaker],
  [/Table/, tableOp],
  [/^Stack/, stackOp],
  [/^TensorArray/, tensorArrayOp],
  [/TensorList/, listOp],
  [/^Optional/, optionalOp],
  [/^RaggedTensor.*Variant/, raggedVariantOp],
  [/Apply|Assign|^Resource|^Scatter|Var(iable|Is)|CountUpTo|DestroyResourceOp|DisableCopyOnRead/, variableOp],
];
