// Valid calls of the ops that have no recorded case.
import { join } from 'node:path';
import { tensor } from '../../../dist/index.js';
import { scratchFolder } from './scratch.js';
import { functionNamed } from './functions.js';
import { addByName, STATE_RECIPES, variable } from './state-recipes.js';
import { floats, int32, int64, tensorFrom, text } from './values.js';

const F = 'float32';
const pathTo = (name) => text(join(scratchFolder(), name));

function randomOp(program) {
  const { op } = program;
  const isWhole = /Int|Binomial/.test(op);
  const usesState = /^(Stateful|Rng)/.test(op);
  const values = {
    resource: usesState && variable(program, int64([1, 2, 3])),
    algorithm: int64(1),
    alg: int32(1),
    delta: tensor(2, { dtype: op === 'RngSkip' ? 'int64' : 'uint64' }),
    shape: int32([3, 2]),
    minval: int32(1),
    maxval: int32(9),
    minvals: tensor(-1),
    logits: floats(3, 2),
    num_samples: int32(4),
  };
  const dtype = op.includes('FullInt') ? 'uint64' : op.endsWith('Ints') ? 'int64' : isWhole ? 'int32' : F;
  addByName(program, values, { dtype, seed: 1, seed2: 2 }, ({ name }) =>
    /^(alpha|rate|value|counts)$/.test(name) ? floats(2) : floats(),
  );
}

function callOp(program) {
  const [square, grow] = ['square', 'grow'].map(functionNamed);
  const body = program.op === 'For' ? functionNamed('addIndex') : grow;
  const input = program.op === 'SymbolicGradient' ? [floats(2), floats(2)] : floats(2);
  addByName(
    program,
    {
      input,
      args: input,
      cond: tensor(true),
      branch_index: int32(1),
      start: int32(0),
      limit: int32(3),
      delta: int32(1),
    },
    {
      Tout: [F],
      f: square,
      then_branch: square,
      else_branch: grow,
      branches: [square, grow],
      cond: functionNamed('isSmall'),
      body,
    },
  );
}

function dataflowOp(program) {
  const { op } = program;
  const prefix = op.startsWith('Ref') ? 'Ref' : '';
  const data = prefix ? variable(program, floats(2), true) : floats(2);
  if (/Enter|Exit|NextIteration/.test(op)) {
    const [inside] = program.add(`${prefix}Enter`, [data], { frame_name: 'loop' }, []);
    if (op.endsWith('NextIteration')) program.add(op, [inside], {}, []);
    program.add(`${prefix}Exit`, [inside]);
    return;
  }
  addByName(
    program,
    { data, input: data, inputs: [data, data], pred: tensor(false), index: int32(1), output_index: int32(0) },
    { num_outs: 3 },
  );
  program.subject.fetch = [0];
}

function fileOp(program) {
  const { op } = program;
  const filename = pathTo('words');
  program.add('WriteFile', [filename, text('a\t1\nb\t2\n')]);
  if (op.startsWith('InitializeTable')) {
    const version = op.endsWith('V2') ? 'V2' : '';
    const [handle] = program.add(`HashTable${version}`, [], { key_dtype: 'string', value_dtype: 'int64' });
    program.add(op, [handle, filename], { key_index: 0, value_index: 1 });
    program.add(`LookupTableFind${version}`, [handle, text(['a']), int64(0)]);
  } else if (op !== 'WriteFile') addByName(program, { filename, pattern: pathTo('w*') });
}

function checkpointOp(program) {
  const { op } = program;
  const [path, names, data] = [pathTo('saved'), text(['a', 'b']), [floats(2, 2), int32([1, 2])]];
  const slices = text(['4 2 0,2:-', '']);
  if (op.includes('V2')) {
    program.add('SaveV2', [path, names, slices, data]);
    const merged = op.startsWith('Merge') ? pathTo('merged') : path;
    if (merged !== path) program.add(op, [path.reshaped([1]), merged], { delete_old_dirs: false });
    program.add('RestoreV2', [merged, names, slices], { dtypes: [F, 'int32'] });
  } else if (op.includes('Slice')) {
    program.add('SaveSlices', [path, names, slices, data]);
    program.add('RestoreSlice', [path, text('a'), text('4 2 0,2:-')], { dt: F });
  } else {
    program.add('Save', [path, names, data]);
    program.add('Restore', [path, text('a')], { dt: F });
  }
}

function convolutionGradient(program) {
  const ones = program.op.includes('3D') ? [1] : [];
  const values = {
    input: floats(1, ...ones, 4, 4, 2),
    filter: floats(...ones, 2, 2, 2, 3),
    out_backprop: floats(1, ...ones, 3, 3, 3),
  };
  addByName(program, values, { strides: [1, 1, 1, 1, ...ones], padding: 'VALID' });
}

const byName = (values, attrs, otherwise) => (program) => addByName(program, values, attrs, otherwise);

const RECIPES = [
  [/Random(?!GetAlg)|Normal|^StatefulUniform|^Rng|Multinomial|NonDeterministicInts/, randomOp],
  [/(If|Case|While|PartitionedCall|^For|SymbolicGradient)$/, callOp],
  [/^(Ref)?(Enter|Exit|NextIteration|Merge|Switch|Select|Identity)$|_SwitchN/, dataflowOp],
  [/File(V2)?$|MatchingFiles/, fileOp],
  [/^(Save|Restore|MergeV2)/, checkpointOp],
  [/^Conv.DBackprop/, convolutionGradient],
  [/^FusedBatchNormGrad/, byName({ y_backprop: floats(1, 3, 3, 2), x: floats(1, 3, 3, 2) }, {}, () => floats(2))],
  [/^ImageSummary/, byName({ tag: text('tag'), tensor: floats(2, 4, 4, 3) })],
  [/^PrintV2/, byName({ input: text('text') })],
  [/^Sharded/, byName({ basename: text('base') }, {}, () => int32(2))],
  ...STATE_RECIPES,
  [
    /./,
    byName({}, { dtype: F, shape: [2], value: tensorFrom(F, [2], [1]), device_names: ['CPU'] }, () => floats(3, 2)),
  ],
];

export function followRecipe(program, random) {
  RECIPES.find(([pattern]) => pattern.test(program.op))[1](program, random);
}
