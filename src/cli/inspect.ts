// `millrace inspect`: a model as a person wants to see it.
import { byteWidthOf } from '../core/dtype.js';
import { formatShape, type TensorSpec } from '../core/shape.js';
import { invalidArgument } from '../core/status.js';
import { adviceFor } from '../graph/missing-ops.js';
import { findEndpoints, neededOperations } from '../graph/prune.js';
import type { FoundModel } from '../model/find.js';
import { readGraph, readMetaGraph } from '../model/load.js';
import { signatureLayouts } from '../model/signature-def.js';
import { planOf } from '../model/signature.js';
import { readModelSource } from '../model/source.js';
import { graphToDot } from './dot.js';
import { checkpointBeside, chooseSignatureName, defaultSignatureName, locateModel, type ModelOptions } from './open.js';
import { reportOn, sizeOfSpec, type Needs, type Report } from './report.js';
import {
  bold,
  byteSize,
  count,
  dim,
  green,
  paragraphs,
  printable,
  propertyAccess,
  propertyKey,
  quoted,
  red,
  table,
  wrapped,
} from './text.js';

export interface InspectOptions extends ModelOptions {
  readonly json?: boolean;
  readonly dot?: boolean;
  readonly signature?: string;
}

const MAX_LISTED = 12;

const heading = (title: string, note = ''): string => bold(printable(title)) + (note && `  ${printable(note)}`);

function abridged(lines: readonly string[]): string[] {
  if (lines.length <= MAX_LISTED + 1) return [...lines];
  return [...lines.slice(0, MAX_LISTED), dim(`  ... and ${lines.length - MAX_LISTED} more; --json lists them all`)];
}

const specCells = (spec: TensorSpec | null): string[] => (spec ? [spec.dtype, formatShape(spec.shape)] : ['?']);
const specRows = (specs: Report['outputs'] = {}, ...label: string[]): string[][] =>
  Object.entries(specs).map(([name, spec]) => [...label, name, ...specCells(spec)]);

function lacks({ unsupported, unsupportedInBranches }: Needs): string[] {
  return [
    ...(unsupported.length ? [red(`  will not run: Millrace lacks ${printable(unsupported.join(', '))}`)] : []),
    ...(unsupportedInBranches.length
      ? [red(`  some branches will not run: Millrace lacks ${printable(unsupportedInBranches.join(', '))}`)]
      : []),
  ];
}

function verdict({ kind, unsupported, loading, signatures }: Report): string[] {
  if (kind === 'checkpoint') return [];
  if (!unsupported.length) return [green('It will run: Millrace has every op that it needs.')];
  const all = Object.values(signatures);
  const isHopeless = loading?.unsupported.length || (all.length && all.every((needs) => needs.unsupported.length));
  const summary = isHopeless ? 'It will not run' : 'Some of it will not run';
  return [red(`${summary}: Millrace lacks ${printable(unsupported.join(', '))}.`), ...adviceFor(unsupported)];
}

/** Beside signatures, the functions of each layer would only be noise. */
function functionBlock({ functions = {}, signatures }: Report): string[] {
  const all = Object.entries(functions);
  const shown = Object.keys(signatures).length ? all.filter(([path]) => !path.includes('.')) : all;
  const rest =
    all.length > shown.length
      ? [dim(`  and ${count(all.length - shown.length, 'function')} of inner objects; --json lists them`)]
      : [];
  const lines = shown.flatMap(([path, needs]) => [
    ...needs.traces.map((trace) => `  ${printable(path + trace)}`),
    ...lacks(needs).map((line) => `  ${line}`),
  ]);
  return all.length ? [heading('Functions'), ...abridged(lines), ...rest] : [];
}

function variableBlock({ kind, variables, parameters, signatures }: Report): string[] {
  if (!variables.length)
    return parameters ? [heading('Weights', `${count(parameters, 'parameter')} in constants`)] : [];
  const shown = variables.filter(({ used = true }) => used || !Object.keys(signatures).length);
  const bytes = shown.reduce((sum, spec) => sum + sizeOfSpec(spec) * byteWidthOf(spec.dtype), 0);
  const rows = table(shown.map((spec) => [spec.name, ...specCells(spec)]));
  const unused = variables.length - shown.length;
  return [
    heading(
      kind === 'checkpoint' ? 'Tensors' : 'Variables',
      `${count(parameters, 'parameter')} in ${count(shown.length, 'tensor')}, ${byteSize(bytes)}`,
    ),
    ...(kind === 'checkpoint' ? rows : abridged(rows)),
    ...(unused ? [dim(`  and ${count(unused, 'variable')} that no signature uses`)] : []),
  ];
}

function opBlock({ ops }: Report): string[] {
  const counts = Object.entries(ops);
  const nodes = counts.reduce((sum, [, n]) => sum + n, 0);
  return nodes
    ? [
        heading('Ops', `${count(nodes, 'node')} of ${count(counts.length, 'kind')}`),
        ...wrapped(counts.map(([op, n]) => `${op} ${n}`)),
      ]
    : [];
}

/** An expression that can stand for an input as it is. */
function sample({ dtype, shape }: TensorSpec): string {
  const sizes = (shape ?? []).map((size) => (size < 0 ? 1 : size));
  if (dtype !== 'string')
    return `tf.zeros([${sizes.join(', ')}]${dtype === 'float32' ? '' : `, { dtype: '${dtype}' }`})`;
  return sizes.every((size) => size === 1)
    ? `${'['.repeat(sizes.length)}''${']'.repeat(sizes.length)}`
    : `tf.fill([${sizes.join(', ')}], '')`;
}

function sampleObject(specs: Report['inputs'] = {}): string {
  const members = Object.entries(specs).map(([name, spec]) => `${propertyKey(name)}: ${sample(spec)}`);
  if (members.join(', ').length > 60) return `{\n${members.map((member) => `  ${member},\n`).join('')}}`;
  return members.length ? `{ ${members.join(', ')} }` : '{}';
}

function usage(report: Report, found: FoundModel, path: string, tags: readonly string[] | undefined): string[] {
  const place = quoted(path);
  if (report.kind === 'checkpoint') {
    return [
      `const reader = await tf.openCheckpoint(${place});`,
      ...report.variables.slice(0, 1).map(({ name }) => `const tensor = reader.tensor(${quoted(name)});`),
    ];
  }
  if (report.kind === 'SavedModel') {
    const load = `const model = await tf.loadSavedModel(${place}${tags ? `, { tags: [${tags.map(quoted).join(', ')}] }` : ''});`;
    const names = Object.keys(report.signatures);
    const name = defaultSignatureName(names) ?? names.at(0);
    if (name !== undefined)
      return [
        load,
        `const outputs = model.signatures${propertyAccess(name)}(${sampleObject(report.signatures[name].inputs)});`,
      ];
    const paths = Object.keys(report.functions ?? {});
    const first = paths.find((candidate) => candidate === '__call__') ?? paths.at(0);
    return first === undefined
      ? [load]
      : [load, `const result = model.functions${propertyAccess(first)}(/* its arguments */);`];
  }
  const checkpoint = checkpointBeside(found) ? `, { checkpoint: ${quoted(path.replace(/\.meta[.a-z]*$/i, ''))} }` : '';
  const session =
    report.kind === 'GraphDef'
      ? `new tf.Session(await tf.loadGraph(${place}))`
      : `await tf.loadMetaGraph(${place}${checkpoint})`;
  const ends = Object.keys(report.outputs ?? {});
  const fetches =
    report.variables.length || ends.length > MAX_LISTED ? '/* tensor names */' : ends.map(quoted).join(', ');
  return [
    `const session = ${session};`,
    `const outputs = session.run({ feeds: ${sampleObject(report.inputs)}, fetches: [${fetches}] });`,
  ];
}

function format(report: Report, example: readonly string[]): string {
  const { kind, path, tensorflowVersion, tags, tagSets = [], signatures, inputs, outputs, assets = [] } = report;
  const others = tagSets.map((set) => set.join(',')).filter((set) => set !== tags?.join(','));
  const facts = [
    ...(tensorflowVersion ? [`written by TensorFlow ${tensorflowVersion}`] : []),
    ...(tags?.length ? [`tags ${tags.join(',')}`] : []),
    ...(others.length ? [`also has --tags ${others.join(' or ')}`] : []),
  ];
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length ? [heading(title), ...abridged(lines)] : [];
  return paragraphs([
    [heading(kind, path), ...(facts.length ? [dim(`  ${printable(facts.join('; '))}`)] : [])],
    verdict(report),
    ...Object.entries(signatures).map(([name, signature]) => [
      heading(`Signature ${name}`),
      ...table([...specRows(signature.inputs, 'in'), ...specRows(signature.outputs, 'out')]),
      ...lacks(signature),
    ]),
    section('Placeholders', table(specRows(inputs))),
    section('Tensors that nothing reads', table(specRows(outputs))),
    functionBlock(report),
    variableBlock(report),
    section('Assets', table(assets.map((asset) => [asset]))),
    opBlock(report),
    [
      heading('To use it'),
      ...["import * as tf from 'millrace';", ...example]
        .join('\n')
        .split('\n')
        .map((line) => `  ${line}`),
    ],
  ]);
}

/** Of a SavedModel with signatures, one signature is drawn. */
function draw(found: FoundModel, { tags, signature }: InspectOptions): string {
  if (found.kind === 'checkpoint') throw invalidArgument(`${found.path} is a checkpoint, which holds no graph to draw`);
  if (found.kind !== 'SavedModel') {
    const graph = found.kind === 'GraphDef' ? readGraph(found) : readMetaGraph(found).graph;
    return graphToDot(graph, graph.operations);
  }
  const { graph, metaGraph } = readModelSource(found, tags);
  const layouts = signatureLayouts(metaGraph);
  const names = layouts.map(({ name }) => name);
  const name = signature === undefined ? defaultSignatureName(names) : chooseSignatureName(names, signature);
  const plans = layouts.filter((layout) => layout.name === (name ?? layout.name)).map(planOf);
  const fetches = plans.flatMap((plan) => [...plan.feeds, ...plan.fetches]);
  const targets = plans.flatMap((plan) => plan.targets);
  return graphToDot(
    graph,
    fetches.length || targets.length ? neededOperations(findEndpoints(graph, { fetches, targets })) : graph.operations,
  );
}

export async function inspect(path: string, options: InspectOptions): Promise<string> {
  if (options.signature !== undefined && !options.dot)
    throw invalidArgument('--signature chooses what --dot draws, and needs it');
  const found = await locateModel(path, options);
  if (options.dot) return draw(found, options);
  const report = reportOn(found, options.tags);
  return options.json ? JSON.stringify(report, null, 2) : format(report, usage(report, found, path, options.tags));
}
