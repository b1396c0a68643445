// Finds the features that a signature reads from `tf.Example`s, by following its string inputs to their parsers.
import { recordOf } from '../core/records.js';
import { unimplemented } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { decodeText, encodeText } from '../core/text.js';
import { stringsOf } from '../core/values.js';
import type { FeatureType } from '../formats/example.js';
import type { FeatureTypes } from '../formats/example-object.js';
import type { Body, BodyNode, Edge } from '../graph/body.js';
import type { Graph } from '../graph/graph.js';
import { instantiate } from '../graph/instantiate.js';
import type { FunctionLibrary } from '../graph/library.js';
import { findEndpoints, Pruner, type RunPlan } from '../graph/prune.js';
import type { FunctionAttr } from '../proto/op-def.js';
import type { SignaturePort } from './signature-def.js';

export interface ExampleParsing {
  /** The inputs that take serialized examples. */
  readonly inputs: readonly string[];
  readonly features: FeatureTypes;
}

/** What a value is made of: the strings of the input with this key, or a constant. */
type Origin = string | Tensor | undefined;

/** Ops that hand strings on unchanged, as `tf.map_fn` does on the way to `parse_single_example`. */
const CARRIER =
  /^(Identity|Reshape|Squeeze|ExpandDims|EnsureShape|StopGradient|PlaceholderWithDefault|StridedSlice|Slice|Gather(V2)?|Pack|Unpack|Enter|Switch|Merge|TensorList(FromTensor|GetItem)|TensorArray(Scatter|Read)V3)$/;
const PARSER = /^Parse(Single)?(Sequence)?Example(V2)?$/;
const MAX_CALL_DEPTH = 64;

/** Each list of keys, with the attr that holds their types. */
const KEY_LISTS = [
  ['sparse_keys', 'sparse_types'],
  ['dense_keys', 'Tdense'],
  ['ragged_keys', 'ragged_value_types'],
] as const;

class ParserSearch {
  readonly inputs = new Set<string>();
  readonly features = new Map<string, FeatureType>();
  /** By function, and by the inputs that reach its arguments. */
  readonly #results = new Map<string, readonly Origin[]>();

  constructor(private readonly library: FunctionLibrary) {}

  follow(body: Body, args: readonly Origin[], depth = 0): Origin[] {
    const origins = new Map<BodyNode, readonly Origin[]>(body.parameters.map((node, i) => [node, [args[i]]]));
    const originOf = ({ node, index }: Edge): Origin => origins.get(node)?.[index];
    for (const node of body.nodes) origins.set(node, this.#visit(node, node.inputs.map(originOf), depth));
    return body.results.map(originOf);
  }

  #visit(node: BodyNode, inputs: readonly Origin[], depth: number): readonly Origin[] {
    const { type, attrs, outputs } = node.op;
    if (type === 'Const') return [attrs.value as Tensor];
    if (type === 'Identity' || type === 'IdentityN' || type === 'Enter') return inputs;
    const source = inputs.find((origin) => typeof origin === 'string');
    if (source === undefined) return [];
    if (CARRIER.test(type)) return outputs.map(() => source);
    if (type.endsWith('PartitionedCall')) return this.#call(attrs.f as FunctionAttr, inputs, depth);
    if (/^(Stateless)?While$/.test(type)) this.#call(attrs.body as FunctionAttr, inputs, depth);
    else if (/^(Stateless)?If$/.test(type))
      for (const branch of [attrs.then_branch, attrs.else_branch])
        this.#call(branch as FunctionAttr, inputs.slice(1), depth);
    else if (PARSER.test(type) && inputs[0] === source) this.#record(node, source, inputs);
    return [];
  }

  #call(callee: FunctionAttr, args: readonly Origin[], depth: number): readonly Origin[] {
    const key = JSON.stringify([callee.name, args.map((origin) => (typeof origin === 'string' ? origin : null))]);
    if (!this.#results.has(key) && depth < MAX_CALL_DEPTH)
      this.#results.set(key, this.follow(instantiate(this.library, callee), args, depth + 1));
    return this.#results.get(key) ?? [];
  }

  #record({ op, name }: BodyNode, input: string, origins: readonly Origin[]): void {
    this.inputs.add(input);
    if (op.type.includes('Sequence')) return;
    for (const [list, types] of KEY_LISTS) {
      const given = origins.filter((_, i) => op.inputs[i].arg.name === list);
      const keys =
        (op.attrs[list] as (string | Uint8Array)[] | undefined)?.map(encodeText) ??
        given.flatMap((origin) => {
          if (typeof origin === 'object') return stringsOf(origin);
          throw unimplemented(`the features of '${name}' are not known until it runs: their names are computed`);
        });
      keys.forEach((key, i) => this.features.set(decodeText(key), (op.attrs[types] as FeatureType[])[i]));
    }
  }
}

export function findExampleParsing(graph: Graph, ports: readonly SignaturePort[], plan: RunPlan): ExampleParsing {
  const search = new ParserSearch(graph.library);
  const sources = ports.map(({ key, spec }) => (spec.dtype === 'string' ? key : undefined));
  if (sources.some((key) => key !== undefined) && (plan.fetches?.length || plan.targets?.length))
    search.follow(new Pruner(graph).prune(findEndpoints(graph, plan)), sources);
  const features = [...search.features].sort(([a], [b]) => (a < b ? -1 : 1));
  return { inputs: [...search.inputs], features: Object.freeze(recordOf(features)) };
}
