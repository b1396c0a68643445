// Adds a GraphDef to a graph that may have nodes already.
import { invalidArgument, notFound } from '../core/status.js';
import { decodeText, encodeText } from '../core/text.js';
import { attrsToProto } from '../proto/attr-proto.js';
import { createMessage } from '../proto/codec.js';
import type { AttrValue, GraphDef, NodeDef } from '../proto/generated/messages.js';
import { flowRoleOf, isNextIteration } from './control-flow.js';
import type { Graph } from './graph.js';
import { checkNodeName, CONTROL, describeNode, formatTensorName, parseTensorName, UniqueNames } from './names.js';
import { Operation, type Output } from './operation.js';

/** Names are those of the GraphDef, without the prefix. */
export interface ImportOptions {
  /** Node `n` becomes `prefix/n`. */
  readonly prefix?: string;
  /** A node whose name is taken becomes `n_1`. Otherwise that is an error. */
  readonly uniquifyNames?: boolean;
  /** A prefix that is taken becomes `prefix_1`. */
  readonly uniquifyPrefix?: boolean;
  /** Reconnects inputs to the graph: `'x:0'` to an output, and `'^init'` to an operation. */
  readonly inputMap?: Readonly<Record<string, Output | Operation>>;
  /** Every imported node runs after these. */
  readonly controlDependencies?: readonly Operation[];
  /** For the nodes that ask for no device. */
  readonly defaultDevice?: string;
  readonly returnOutputs?: readonly string[];
  readonly returnOperations?: readonly string[];
}

export interface ImportResults {
  /** Those of `returnOutputs`. One that was mapped gives its replacement. */
  readonly outputs: Output[];
  readonly operations: Operation[];
  /** The keys of `inputMap` that name nothing in the GraphDef, and that no input uses: probably misspellings. */
  readonly missingInputMappings: string[];
}

interface Mapping {
  readonly key: string;
  readonly target: Output | Operation;
  isUsed: boolean;
}

const COLOCATION = 'loc:@';

const canonical = (name: string): string => formatTensorName(parseTensorName(name));

const inputNameOf = (source: Output | Operation): string =>
  source instanceof Operation
    ? formatTensorName({ node: source.name, index: CONTROL })
    : formatTensorName({ node: source.operation.name, index: source.index });

/** `names`, and the scopes that they lie in. */
function withScopes(names: Iterable<string>): Set<string> {
  const all = new Set<string>();
  for (const name of names) {
    for (let end = name.length; end > 0; end = name.lastIndexOf('/', end - 1)) all.add(name.slice(0, end));
  }
  return all;
}

function frameNameOf({ op, attr }: NodeDef): string | undefined {
  const value = flowRoleOf(op) === 'enter' ? attr.frame_name?.value : undefined;
  return value?.case === 's' ? decodeText(value.value) : undefined;
}

/** Keeps each of `names` unless it is in `taken`; a new name is not one of `reserved` either. */
function renamer(taken: Set<string>, reserved: Set<string>): (name: string) => string {
  const names = new UniqueNames((name) => taken.has(name) || reserved.has(name));
  return (name) => (taken.has(name) ? names.from(name) : name);
}

function checkOptions(graph: Graph, options: ImportOptions): void {
  const {
    prefix = '',
    defaultDevice = '',
    controlDependencies = [],
    returnOutputs = [],
    returnOperations = [],
  } = options;
  if (![controlDependencies, returnOutputs, returnOperations].every(Array.isArray))
    throw invalidArgument('controlDependencies, returnOutputs and returnOperations must be arrays');
  if ([prefix, defaultDevice, ...returnOutputs, ...returnOperations].some((name) => typeof name !== 'string'))
    throw invalidArgument('prefix, defaultDevice and the names to return must be strings');
  if (prefix) checkNodeName(prefix);
  for (const dependency of controlDependencies) graph.requireOperation(dependency, 'a control dependency');
}

class Importer {
  readonly #nodes: Map<string, NodeDef>;
  readonly #mappings = new Map<string, Mapping>();
  readonly #names = new Map<string, string>();
  readonly #frameNames = new Map<string, string>();

  constructor(
    private readonly graph: Graph,
    private readonly graphDef: GraphDef,
    private readonly options: ImportOptions,
  ) {
    checkOptions(graph, options);
    this.#nodes = new Map(graphDef.node.map((node) => [node.name, node]));
    for (const [key, target] of Object.entries(options.inputMap ?? {})) {
      if (key.startsWith('^')) graph.requireOperation(target, `what '${key}' maps to`);
      else graph.requireOutput(target, `what '${key}' maps to`);
      if (this.#mappings.has(canonical(key))) throw invalidArgument(`'${key}' is mapped twice`);
      this.#mappings.set(canonical(key), { key, target, isUsed: false });
    }
    this.#chooseNames();
  }

  #chooseNames(): void {
    const { uniquifyNames, uniquifyPrefix, prefix: wanted = '' } = this.options;
    const existing = (): readonly Operation[] => this.graph.operations;
    const taken = withScopes(uniquifyNames || uniquifyPrefix ? existing().map(({ name }) => name) : []);
    const scope = wanted.replace(/\/$/, '');
    const prefix = scope && `${uniquifyPrefix ? renamer(taken, withScopes(this.#nodes.keys()))(scope) : scope}/`;
    const prefixed = [...this.#nodes.keys()].map((name) => prefix + name);
    const rename = uniquifyNames ? renamer(taken, withScopes(prefixed)) : (name: string) => name;
    for (const name of this.#nodes.keys()) this.#names.set(name, rename(prefix + name));

    // Two loops of one name would wait for each other's inputs.
    const frames = new Set(this.graphDef.node.flatMap((node) => frameNameOf(node) ?? []));
    const takenFrames = new Set(frames.size ? existing().flatMap(({ def }) => frameNameOf(def) ?? []) : []);
    const renameFrame = renamer(takenFrames, frames);
    for (const name of frames) this.#frameNames.set(name, renameFrame(name));
  }

  #mapped(name: string): Output | Operation | undefined {
    const mapping = this.#mappings.get(canonical(name));
    if (mapping) mapping.isUsed = true;
    return mapping?.target;
  }

  #inputsOf(node: NodeDef): string[] {
    const data: string[] = [];
    const control = new Set<string>();
    let inheritsDependencies = false;
    for (const input of node.input) {
      const { node: sourceName, index } = parseTensorName(input);
      const [target, source] = [this.#mapped(input), this.#nodes.get(sourceName)];
      if (!target && !source)
        throw invalidArgument(
          `${describeNode(node.name, node.op)} has the input '${input}', which is not in the GraphDef`,
        );
      inheritsDependencies ||= !target && !isNextIteration(source!.op);
      const name = target ? inputNameOf(target) : formatTensorName({ node: this.#names.get(sourceName)!, index });
      if (index === CONTROL) control.add(name);
      else data.push(name);
    }
    if (!inheritsDependencies) for (const op of this.options.controlDependencies ?? []) control.add(inputNameOf(op));
    return [...data, ...control];
  }

  #attrsOf(node: NodeDef): Record<string, AttrValue> {
    const def = this.graph.library.findOpDef(node.op);
    if (!def) throw notFound(`${describeNode(node.name, node.op)}: there is no op or function of that name`);
    const absent = def.attrs.filter((attr) => attr.default !== undefined && !Object.hasOwn(node.attr, attr.name));
    const defaults = attrsToProto(Object.fromEntries(absent.map((attr) => [attr.name, attr.default!])), absent);
    const attr = { ...node.attr, ...defaults };
    const frameName = frameNameOf(node);
    if (frameName !== undefined)
      attr.frame_name = createMessage('AttrValue', {
        value: { case: 's', value: encodeText(this.#frameNames.get(frameName)!) },
      });
    if (attr._class?.value.case === 'list') {
      const s = attr._class.value.value.s.map((bytes) => {
        const text = decodeText(bytes);
        const name = text.startsWith(COLOCATION) && this.#names.get(text.slice(COLOCATION.length));
        return name ? encodeText(COLOCATION + name) : bytes;
      });
      attr._class = createMessage('AttrValue', { value: { case: 'list', value: { s } } });
    }
    return attr;
  }

  #rewrite(node: NodeDef): NodeDef {
    checkNodeName(node.name);
    const device = node.device || (this.options.defaultDevice ?? '');
    return {
      ...node,
      name: this.#names.get(node.name)!,
      device,
      attr: this.#attrsOf(node),
      input: this.#inputsOf(node),
    };
  }

  #resultsFrom(added: readonly Operation[]): ImportResults {
    const byName = new Map(added.map((operation) => [operation.name, operation]));
    const operationOf = (name: string): Operation | undefined => byName.get(this.#names.get(name) ?? '');
    const outputOf = (name: string): Output | undefined => {
      const { node, index } = parseTensorName(name);
      return operationOf(node)?.outputs[index];
    };
    const absent = (name: string): never => {
      throw invalidArgument(`cannot return '${name}': it is not in the GraphDef`);
    };
    const { returnOutputs = [], returnOperations = [] } = this.options;
    const outputs = returnOutputs.map((name) =>
      name.startsWith('^')
        ? absent(name)
        : ((this.#mapped(name) as Output | undefined) ?? outputOf(name) ?? absent(name)),
    );
    const exists = (key: string): boolean => !!(key.startsWith('^') ? operationOf(key.slice(1)) : outputOf(key));
    const missing = [...this.#mappings.values()].filter(({ key, isUsed }) => !isUsed && !exists(key));
    return {
      outputs,
      operations: returnOperations.map((name) => operationOf(name) ?? absent(name)),
      missingInputMappings: missing.map(({ key }) => key),
    };
  }

  run(): ImportResults {
    const { node, library, versions } = this.graphDef;
    return this.graph.library.addFor(library?.function ?? [], library?.gradient ?? [], () => {
      const nodes = node.map((original) => ({ def: this.#rewrite(original) }));
      return this.graph.insert(nodes, versions?.producer ?? 0, (added) => {
        for (const operation of added) this.graph.validate(operation);
        return this.#resultsFrom(added);
      });
    });
  }
}

export function importGraphDef(graph: Graph, graphDef: GraphDef, options: ImportOptions): ImportResults {
  return new Importer(graph, graphDef, options).run();
}
