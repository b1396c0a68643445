// `millrace diff`: compares graphs, checkpoints and npz files.
import { isComplex, isFloat } from '../core/dtype.js';
import { formatSpec, sameShape, stridesOf } from '../core/shape.js';
import { invalidArgument } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { compareBytes } from '../core/text.js';
import { numbersOf, stringsOf } from '../core/values.js';
import type { CheckpointReader } from '../formats/checkpoint/reader.js';
import { diffNodes, isSameFunction } from '../graph/diff.js';
import type { Graph } from '../graph/graph.js';
import { functionNameOf } from '../graph/library.js';
import { findModel } from '../model/find.js';
import { readCheckpoint, readGraph, readMetaGraph } from '../model/load.js';
import { checkAssets, openVariables } from '../model/saved-model.js';
import { readModelSource, type ModelSource } from '../model/source.js';
import { Sandbox } from '../platform/sandbox.js';
import { jsonReader } from './json.js';
import { readValues, UNNAMED } from './tensor-files.js';
import { count, printable } from './text.js';

export interface DiffOptions {
  readonly rtol: number;
  readonly atol: number;
  readonly tags?: string[];
}

type Tensors = Pick<CheckpointReader, 'keys' | 'tensor' | 'close'>;

interface Contents {
  readonly kind: string;
  readonly graph?: Graph;
  readonly tensors?: Tensors;
  readonly assets?: ReadonlyMap<string, Uint8Array>;
}

const tensorsOf = (arrays: ReadonlyMap<string, unknown>): Tensors => ({
  keys: () => [...arrays.keys()],
  tensor: (key) => arrays.get(key) as Tensor,
  close() {},
});

function assetsOf(source: ModelSource): Map<string, Uint8Array> {
  const files = new Sandbox({}, source.home);
  checkAssets(source, files);
  const paths = source.assets.map(({ path }) => path).filter((path) => files.kindOf(path) === 'file');
  return new Map(paths.map((path) => [path.slice(source.home.path.length + 1), files.readFile(path)]));
}

async function contentsOf(path: string, { tags }: DiffOptions): Promise<Contents> {
  if (/\.np[yz]$/i.test(path)) {
    const arrays = readValues(path);
    if (![...arrays.values()].every((value) => value instanceof Tensor))
      throw invalidArgument(`${path} is not a NumPy file`);
    return { kind: 'NumPy file', tensors: tensorsOf(arrays) };
  }
  const found = await findModel(path);
  const { kind } = found;
  if (kind === 'checkpoint') return { kind, tensors: readCheckpoint(found) };
  if (kind !== 'SavedModel')
    return { kind, graph: kind === 'GraphDef' ? readGraph(found) : readMetaGraph(found).graph };
  const source = readModelSource(found, tags);
  return {
    kind,
    graph: source.graph,
    assets: assetsOf(source),
    tensors: openVariables(source, new Sandbox({}, source.home)) ?? tensorsOf(new Map()),
  };
}

/** Gives, for each element, 0 where the two agree, and otherwise how far apart they are. */
function gapReader(a: Tensor, b: Tensor, { rtol, atol }: DiffOptions): (index: number) => number {
  if (a.dtype === 'string') return (i) => (compareBytes(stringsOf(a)[i], stringsOf(b)[i]) ? 1 : 0);
  if (!isFloat(a.dtype) && !isComplex(a.dtype)) {
    const [x, y] = [a.elements, b.elements] as ArrayLike<number>[];
    return (i) => Math.abs(Number(x[i] - y[i]));
  }
  const [x, y] = [numbersOf(a), numbersOf(b)];
  const apart = (i: number): number => (x[i] === y[i] || Object.is(x[i], y[i]) ? 0 : Math.abs(x[i] - y[i]) || Infinity);
  return (i) => {
    const gap = isComplex(a.dtype) ? Math.hypot(apart(2 * i), apart(2 * i + 1)) : apart(i);
    const size = isComplex(a.dtype) ? Math.hypot(y[2 * i], y[2 * i + 1]) : Math.abs(y[i]);
    return gap < Infinity && gap <= atol + rtol * size ? 0 : gap;
  };
}

function diffTensor(a: Tensor, b: Tensor, options: DiffOptions): string {
  if (a.dtype !== b.dtype || !sameShape(a.shape, b.shape)) return `${formatSpec(a)} against ${formatSpec(b)}`;
  const gapAt = gapReader(a, b, options);
  let [differing, worst, worstGap] = [0, 0, 0];
  for (let i = 0; i < a.size; i++) {
    const gap = gapAt(i);
    if (gap) differing++;
    if (gap > worstGap) [worst, worstGap] = [i, gap];
  }
  if (!differing) return '';
  const [x, y] = [a, b].map((tensor) => JSON.stringify(jsonReader(tensor)(worst)).slice(0, 60));
  if (!a.shape.length) return `${x} against ${y}`;
  const position = stridesOf(a.shape).map((stride, axis) => Math.floor(worst / stride) % a.shape[axis]);
  return `different in ${differing} of ${count(a.size, 'value')}, most at [${position.join(', ')}]: ${x} against ${y}`;
}

/** One line for each name that is on one side only, or for which `differ` has something to say. */
function diffNamed(
  sides: readonly (readonly string[])[],
  paths: readonly string[],
  differ: (name: string) => string,
): string[] {
  const sets = sides.map((names) => new Set(names));
  return [...new Set(sides.flat())].flatMap((name) => {
    const lacking = sets.findIndex((set) => !set.has(name));
    const difference = lacking < 0 ? differ(name) : `only in ${paths[1 - lacking]}`;
    return difference ? [name === UNNAMED ? difference : `${name}: ${difference}`] : [];
  });
}

function diffGraphs(graphs: readonly Graph[], paths: readonly string[]): string[] {
  const [a, b] = graphs.map(({ operations }) => operations.map(({ def }) => def));
  const [f, g] = graphs.map(({ library }) => library);
  const names = [f, g].map(({ definitions }) => definitions.map(functionNameOf));
  const functions = diffNamed(names, paths, (name) =>
    isSameFunction(f.definitionOf(name), g.definitionOf(name)) ? '' : 'the definitions differ',
  );
  return [diffNodes(a, b), ...functions.slice(0, 1).map((line) => `function ${line}`)].filter(Boolean);
}

function compare(
  a: Contents,
  b: Contents,
  paths: readonly string[],
  options: DiffOptions,
): { compared: string[]; lines: string[] } {
  const compared: string[] = [];
  let lines: string[] = [];
  if (a.graph && b.graph) {
    compared.push('graph');
    lines = diffGraphs([a.graph, b.graph], paths);
  }
  const [x, y] = [a.tensors, b.tensors];
  if (x && y) {
    compared.push(count(x.keys().length, 'tensor'));
    lines = lines.concat(
      diffNamed([x.keys(), y.keys()], paths, (key) => diffTensor(x.tensor(key), y.tensor(key), options)),
    );
  }
  const [p, q] = [a.assets, b.assets];
  if (p && q && p.size + q.size) {
    compared.push(count(p.size, 'asset'));
    lines = lines.concat(
      diffNamed([[...p.keys()], [...q.keys()]], paths, (name) =>
        compareBytes(p.get(name)!, q.get(name)!) ? 'the contents differ' : '',
      ),
    );
  }
  if (!compared.length) throw invalidArgument(`cannot compare a ${a.kind} with a ${b.kind}`);
  return { compared, lines };
}

export async function diff(
  first: string,
  second: string,
  options: DiffOptions,
): Promise<{ same: boolean; text: string }> {
  const opened: Contents[] = [];
  try {
    for (const path of [first, second]) opened.push(await contentsOf(path, options));
    const { compared, lines } = compare(opened[0], opened[1], [first, second], options);
    const text = lines.length ? lines.map(printable).join('\n') : `No difference (${compared.join(', ')}).`;
    return { same: !lines.length, text };
  } finally {
    for (const { tensors } of opened) tensors?.close();
  }
}
