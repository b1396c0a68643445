// Turns a part of a graph into a function.
import CRC32 from 'crc-32';
import { invalidArgument, locate, unimplemented } from '../core/status.js';
import { createMessage, encodeMessage } from '../proto/codec.js';
import type { FunctionDef, NodeDef } from '../proto/generated/messages.js';
import { dtypeToProto } from '../proto/tensor-proto.js';
import type { Graph } from './graph.js';
import { functionAttrsOf, functionNameOf, type FunctionLibrary } from './library.js';
import { UniqueNames } from './names.js';
import type { Operation, Output } from './operation.js';
import { reachableFrom } from './order.js';

export interface FunctionOptions {
  readonly inputs?: readonly Output[];
  /** They may repeat, and may be inputs. */
  readonly outputs?: readonly Output[];
  /** The body. By default, all of the graph but the operations that give the inputs. */
  readonly operations?: readonly Operation[];
  readonly outputNames?: readonly string[];
  /** Ends the name with a hash of the function, so that different functions can share a stem. */
  readonly appendHash?: boolean;
  readonly description?: string;
}

/** A function that can be added to any graph, or be the value of an attr such as `then_branch`. */
export class GraphFunction {
  readonly name: string;
  /**
   * Its own definition, and then those of the functions that it calls.
   * @internal
   */
  readonly definitions: readonly FunctionDef[];

  /** @internal */
  constructor(definitions: readonly FunctionDef[]) {
    this.name = functionNameOf(definitions[0]);
    this.definitions = definitions;
  }

  /** A binary FunctionDef. */
  toFunctionDef(): Uint8Array {
    return encodeMessage('FunctionDef', this.definitions[0]);
  }
}

const ARGUMENT_NAME = /^[a-z][a-z0-9_]*$/;

const argumentNameOf = ({ operation }: Output): string =>
  operation.name
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '_')
    .replace(/^[^a-z]+/, '') || 'unknown';

/** Results, arguments and nodes share one set of names. A repeat becomes `name_0`, as in TensorFlow. */
class Names {
  readonly #taken = new Set<string>();
  readonly #unique = new UniqueNames((name) => this.#taken.has(name), 0);

  exactly(name: string): string {
    if (typeof name !== 'string' || !ARGUMENT_NAME.test(name))
      throw invalidArgument(`'${String(name)}' cannot name an output: use lower-case letters, digits and '_'`);
    if (this.#taken.has(name)) throw invalidArgument(`the output name '${name}' is used twice`);
    return this.like(name);
  }

  like(stem: string): string {
    const name = this.#unique.from(stem);
    this.#taken.add(name);
    return name;
  }
}

function checkEnds(graph: Graph, ends: readonly Output[], what: string): void {
  ends.forEach((end, i) => {
    graph.requireOutput(end, `${what} ${i}`);
    if (end.port?.arg.isRef) throw invalidArgument(`${what} ${i}, '${end.name}', is a reference`);
  });
}

function bodyOf(graph: Graph, inputs: readonly Output[], listed: readonly Operation[] | undefined): Operation[] {
  if (listed) {
    for (const operation of listed) graph.requireOperation(operation, 'an item of operations');
    return [...new Set(listed)];
  }
  const several = inputs.find(({ operation }) => operation.outputs.length > 1);
  if (several) throw invalidArgument(`input '${several.name}' is one of several outputs, so list the operations`);
  const outside = new Set(inputs.map((input) => input.operation));
  return graph.operations.filter((operation) => !outside.has(operation));
}

/** As `node:output:0`. */
function nameInFunction(nodeName: string, { operation, port, index }: Output): string {
  if (!port) throw unimplemented(`the outputs of ${operation.description} have no names, as its op is unknown`);
  return `${nodeName}:${port.arg.name}:${index - operation.op!.outputs.findIndex(({ arg }) => arg === port.arg)}`;
}

function define(graph: Graph, options: FunctionOptions): FunctionDef {
  const { inputs = [], outputs = [], operations, outputNames, description = '' } = options;
  if (![inputs, outputs, operations ?? [], outputNames ?? []].every(Array.isArray) || typeof description !== 'string')
    throw invalidArgument('inputs, outputs, operations and outputNames must be arrays, and description a string');
  checkEnds(graph, inputs, 'input');
  checkEnds(graph, outputs, 'output');
  if (outputNames && outputNames.length !== outputs.length)
    throw invalidArgument(`there are ${outputNames.length} names for ${outputs.length} outputs`);

  const names = new Names();
  const results = outputs.map((output, i) =>
    outputNames ? names.exactly(outputNames[i]) : names.like(argumentNameOf(output)),
  );
  const args = new Map(inputs.map((input) => [input, names.like(argumentNameOf(input))]));
  if (args.size < inputs.length) throw invalidArgument('a tensor is among the inputs more than once');
  const body = new Map(bodyOf(graph, inputs, operations).map((operation) => [operation, names.like(operation.name)]));

  const outside = (name: string): never => {
    throw invalidArgument(`'${name}' is needed, but is neither an input nor in the body`);
  };
  const nameOf = (output: Output): string =>
    args.get(output) ?? nameInFunction(body.get(output.operation) ?? outside(output.name), output);
  const controlNameOf = (source: Operation): string =>
    `^${body.get(source) ?? args.get(inputs.find((input) => input.operation === source)!) ?? outside(source.name)}`;
  const argDef = (output: Output, name: string): { name: string; type: number } => ({
    name,
    type: dtypeToProto(output.dtype),
  });
  return createMessage('FunctionDef', {
    signature: {
      description,
      inputArg: [...args].map(([input, name]) => argDef(input, name)),
      outputArg: outputs.map((output, i) => argDef(output, results[i])),
      isStateful: [...body.keys()].some(({ op }) => !op || op.def.stateful),
    },
    nodeDef: [...body].map(([operation, name]) => ({
      ...operation.def,
      name,
      input: [...operation.inputs.map(nameOf), ...operation.controlInputs.map(controlNameOf)],
    })),
    ret: Object.fromEntries(outputs.map((output, i) => [results[i], nameOf(output)])),
  });
}

function withCallees(library: FunctionLibrary, definition: FunctionDef): FunctionDef[] {
  const namesIn = (node: NodeDef): string[] => [node.op, ...functionAttrsOf(node).map(({ callee }) => callee)];
  const calleesOf = ({ nodeDef }: FunctionDef): FunctionDef[] =>
    nodeDef
      .flatMap(namesIn)
      .filter((name) => library.has(name))
      .map((name) => library.definitionOf(name));
  return [...reachableFrom([definition], calleesOf)];
}

export function toFunction(graph: Graph, name: string, options: FunctionOptions): GraphFunction {
  if (typeof name !== 'string' || !/^\w[\w./>-]*$/.test(name))
    throw invalidArgument(`'${String(name)}' cannot name a function: use letters, digits and '_'`);
  try {
    const definition = define(graph, options);
    const hash = options.appendHash && CRC32.buf(encodeMessage('FunctionDef', definition)) >>> 0;
    definition.signature!.name = typeof hash === 'number' ? `${name}_${hash.toString(36)}` : name;
    return new GraphFunction(withCallees(graph.library, definition));
  } catch (error) {
    throw locate(error, `function '${name}'`);
  }
}
