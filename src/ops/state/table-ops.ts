import type { DType } from '../../core/dtype.js';
import { formatShape, isCompatible, mergeShapes, sameShape, withRank, withRankAtLeast } from '../../core/shape.js';
import type { PartialShape, Shape } from '../../core/shape.js';
import { invalidArgument, locate } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { decodeText, encodeText } from '../../core/text.js';
import { scalar, stringOf } from '../../core/values.js';
import type { KernelContext } from '../../kernel/context.js';
import type { ShapeContext, ShapeInput, ShapeOutput, Value } from '../../kernel/definition.js';
import { noGradient } from '../../kernel/gradient.js';
import { implementGradient, implementOp } from '../../kernel/registry.js';
import { AnonymousHandle } from '../../kernel/resources.js';
import { DenseHashTable } from './dense-hash-table.js';
import { handleOutput, resourceInput, uniqueName } from './handles.js';
import { MutableHashTable, StaticHashTable, type LookupTable } from './hash-table.js';
import { joinShapes } from './rows.js';
import { readVocabulary } from './vocabulary-file.js';

/** The anonymous ops have only the dtypes. */
interface TableAttrs {
  readonly key_dtype: DType;
  readonly value_dtype: DType;
  readonly container?: string;
  readonly shared_name?: string;
  readonly use_node_name_sharing?: boolean;
}

function checkTypes(table: LookupTable, keyType: DType, valueType = table.valueType): LookupTable {
  if (table.keyType === keyType && table.valueType === valueType) return table;
  throw invalidArgument(`the table maps ${table.keyType} to ${table.valueType}, not ${keyType} to ${valueType}`);
}

/** Finds the node's table, or creates it. Without a name to share, it belongs to this node alone. */
function tableOutputs(context: KernelContext<TableAttrs>, create: () => LookupTable): Value[] {
  const { key_dtype, value_dtype, container, shared_name, use_node_name_sharing } = context.attrs;
  const { nodeName } = context.op;
  const name = shared_name || (use_node_name_sharing ? nodeName : context.state(() => uniqueName(`_${nodeName}`)));
  const handle =
    container === undefined
      ? new AnonymousHandle('table')
      : context.environment.resources.handle(container, name, 'table');
  checkTypes((handle.resource ??= create()) as LookupTable, key_dtype, value_dtype);
  return [handleOutput(context, handle)];
}

function tableShapes(
  { attrs, outputTypes }: ShapeContext<TableAttrs>,
  key: PartialShape,
  value: PartialShape,
): ShapeOutput[] {
  if (outputTypes[0] === 'string') return [[2]];
  const handleData = [
    { dtype: attrs.key_dtype, shape: key },
    { dtype: attrs.value_dtype, shape: value },
  ];
  return [{ shape: [], handleData }];
}

implementOp(['HashTable', 'HashTableV2', 'AnonymousHashTable'], {
  shape: ({ outputTypes }) => [outputTypes[0] === 'string' ? [2] : []],
  kernel: (context) =>
    tableOutputs(context, () => new StaticHashTable(context.attrs.key_dtype, context.attrs.value_dtype)),
});

implementOp(['MutableHashTable', 'MutableHashTableV2', 'AnonymousMutableHashTable'], {
  shape: (context) => tableShapes(context, [], []),
  kernel: (context) =>
    tableOutputs(context, () => new MutableHashTable(context.attrs.key_dtype, context.attrs.value_dtype)),
});

implementOp(['MutableHashTableOfTensors', 'MutableHashTableOfTensorsV2', 'AnonymousMutableHashTableOfTensors'], {
  shape: (context) => tableShapes(context, [], context.attrs.value_shape),
  kernel(context) {
    const { key_dtype, value_dtype } = context.attrs;
    const valueShape = context.shapeAttr('value_shape', { rank: 1 });
    return tableOutputs(context, () => new MutableHashTable(key_dtype, value_dtype, valueShape));
  },
});

implementOp(['MutableDenseHashTable', 'MutableDenseHashTableV2', 'AnonymousMutableDenseHashTable'], {
  shape: (context) => tableShapes(context, context.inputs[0].shape, context.attrs.value_shape),
  kernel(context, [emptyKey, deletedKey]) {
    const { value_dtype: valueType, initial_num_buckets: buckets, max_load_factor: maxLoad } = context.attrs;
    const valueShape = context.shapeAttr('value_shape');
    return tableOutputs(
      context,
      () => new DenseHashTable({ emptyKey, deletedKey, valueType, valueShape, buckets, maxLoad }),
    );
  },
});

const tableInput = (context: KernelContext<unknown>, keyType: DType, valueType?: DType): LookupTable =>
  checkTypes(resourceInput<LookupTable>(context, 'table'), keyType, valueType);

function staticTable(table: LookupTable): StaticHashTable {
  if (table instanceof StaticHashTable) return table;
  throw invalidArgument('only a HashTable can be initialized');
}

type EntryShapes = { readonly keyShape: PartialShape; readonly valueShape: PartialShape };

/** The shape of the values that belong to keys of shape `keys`. */
function valuesShape({ keyShape, valueShape }: EntryShapes, keys: PartialShape): PartialShape {
  if (!keys || !keyShape) return null;
  const batchRank = keys.length - keyShape.length;
  if (batchRank < 0 || !isCompatible(keys.slice(batchRank), keyShape)) {
    throw invalidArgument(`keys of shape ${formatShape(keys)} do not end in the table's ${formatShape(keyShape)}`);
  }
  return joinShapes(keys.slice(0, batchRank), valueShape);
}

function checkEntries(table: LookupTable, keys: Tensor, values: Tensor): void {
  mergeShapes(valuesShape(table, keys.shape), values.shape, 'the shapes that the keys call for and the values have');
}

/** What is known of a table's entries, after checking its handle. */
function heldShapes(handle: ShapeInput, ...dtypes: DType[]): EntryShapes {
  mergeShapes(handle.shape, handle.dtype === 'string' ? [2] : [], "the shapes of the input and a table's handle");
  if (handle.handleData?.length !== 2) return { keyShape: null, valueShape: null };
  const [key, value] = handle.handleData;
  if (dtypes.length && (key.dtype !== dtypes[0] || value.dtype !== dtypes[1])) {
    throw invalidArgument(`the table maps ${key.dtype} to ${value.dtype}, not ${dtypes.join(' to ')}`);
  }
  return { keyShape: key.shape, valueShape: value.shape };
}

function noOutputs({ inputs: [handle] }: ShapeContext<unknown>): ShapeOutput[] {
  heldShapes(handle);
  return [];
}

implementOp(['LookupTableFind', 'LookupTableFindV2'], {
  shape: ({ inputs: [handle, keys, fallback] }) => [
    valuesShape(heldShapes(handle, keys.dtype, fallback.dtype), keys.shape),
  ],
  kernel(context, [, keys, fallback]) {
    const table = tableInput(context, keys.dtype, fallback.dtype);
    const shape = valuesShape(table, keys.shape) as Shape;
    if (!sameShape(fallback.shape, table.valueShape) && !sameShape(fallback.shape, shape)) {
      const wanted = `${formatShape(table.valueShape)} or ${formatShape(shape)}`;
      throw invalidArgument(`default_value must have shape ${wanted}, not ${formatShape(fallback.shape)}`);
    }
    const result = Tensor.allocate(table.valueType, shape);
    table.find(keys, fallback, result);
    return [result];
  },
});

implementOp(['LookupTableInsert', 'LookupTableInsertV2'], {
  shape: noOutputs,
  kernel(context, [, keys, values]) {
    const table = tableInput(context, keys.dtype, values.dtype);
    checkEntries(table, keys, values);
    table.insert(keys, values);
    return [];
  },
});

implementOp('LookupTableRemoveV2', {
  shape(context) {
    withRankAtLeast(context.inputs[1].shape, 1, 'keys');
    return noOutputs(context);
  },
  kernel(context, [, keys]) {
    const table = tableInput(context, keys.dtype);
    valuesShape(table, keys.shape);
    table.remove(keys);
    return [];
  },
});

implementOp(['LookupTableImport', 'LookupTableImportV2'], {
  shape: noOutputs,
  kernel(context, [, keys, values]) {
    const table = tableInput(context, keys.dtype, values.dtype);
    if (!(table instanceof DenseHashTable)) checkEntries(table, keys, values);
    table.import(keys, values);
    return [];
  },
});

implementOp(['LookupTableExport', 'LookupTableExportV2'], {
  shape({ inputs: [handle], attrs }) {
    heldShapes(handle, attrs.Tkeys, attrs.Tvalues);
    return [handle.dtype === 'string' ? [-1] : null, null];
  },
  kernel: (context) => tableInput(context, context.attrs.Tkeys, context.attrs.Tvalues).export(),
});

implementOp(['LookupTableSize', 'LookupTableSizeV2'], {
  shape: (context) => [...noOutputs(context), []],
  kernel: (context) => [scalar('int64', resourceInput<LookupTable>(context, 'table').size)],
});

implementOp(['InitializeTable', 'InitializeTableV2'], {
  shape(context) {
    const [, keys, values] = context.inputs;
    mergeShapes(withRank(keys.shape, 1, 'keys'), values.shape, 'the shapes of the keys and the values');
    return noOutputs(context);
  },
  kernel(context, [, keys, values]) {
    const table = staticTable(tableInput(context, keys.dtype, values.dtype));
    withRank(keys.shape, 1, 'keys');
    checkEntries(table, keys, values);
    table.import(keys, values);
    return [];
  },
});

implementOp(['InitializeTableFromTextFile', 'InitializeTableFromTextFileV2'], {
  shape(context) {
    withRank(context.inputs[1].shape, 0, 'filename');
    return noOutputs(context);
  },
  kernel(context, [, filename]) {
    const { key_index, value_index, vocab_size, offset } = context.attrs;
    const delimiter = encodeText(context.attrs.delimiter);
    const table = staticTable(resourceInput<LookupTable>(context, 'table'));
    const path = decodeText(stringOf(filename, 'filename'));
    if (!path) throw invalidArgument('filename is empty');
    if (delimiter.length !== 1) throw invalidArgument(`delimiter must be one byte, not '${decodeText(delimiter)}'`);
    if (table.isInitialized) return [];
    const columns = [
      { index: key_index, dtype: table.keyType },
      { index: value_index, dtype: table.valueType },
    ];
    const bytes = context.environment.files.readFile(path);
    try {
      const [keys, values] = readVocabulary(bytes, columns, { lineCount: vocab_size, delimiter: delimiter[0], offset });
      table.import(keys, values);
    } catch (error) {
      throw locate(error, path);
    }
    return [];
  },
});

implementGradient(['LookupTableFind', 'LookupTableFindV2'], noGradient);
