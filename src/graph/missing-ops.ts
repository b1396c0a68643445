// Finds the ops that a run needs and Millrace lacks, before anything runs.
import { unimplemented, type StatusError } from '../core/status.js';
import { findImplementation, findOpDef } from '../kernel/registry.js';
import type { NodeDef } from '../proto/generated/messages.js';
import { flowRoleOf, isNextIteration } from './control-flow.js';
import { functionAttrsOf, type FunctionLibrary } from './library.js';
import { sourceOf } from './names.js';
import { postOrder, reachableFrom } from './order.js';

/** Sorted op types. */
export interface MissingOps {
  /** Every run needs these. */
  readonly required: readonly string[];
  /** Only a run that takes a certain branch, or enters a certain loop, needs these. */
  readonly conditional: readonly string[];
}

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [
    /^XlaCallModule$/,
    'XlaCallModule holds a JAX program as StableHLO. Ask for an export made of TensorFlow ops: from Keras, with ' +
      'KERAS_BACKEND=tensorflow; from JAX, with jax2tf.convert(native_serialization=False, enable_xla=False) ' +
      'in a release of mid-2024 or earlier, as later ones refuse or ignore those options.',
  ],
  [
    /^CudnnRNN/,
    "CudnnRNN ops run only on NVIDIA's library. Ask for an export made with no GPU visible " +
      '(CUDA_VISIBLE_DEVICES=-1), with keras.layers.LSTM or GRU in place of the CuDNN layers.',
  ],
  [
    /Dataset|Iterator/,
    'Dataset and iterator ops are a tf.data input pipeline. Ask for an export whose signature takes tensors, ' +
      "or feed the iterator's outputs yourself.",
  ],
  [
    /^TFText>|^Sentencepiece|Tokenize|^(CaseFoldUTF8|NormalizeUTF8|RegexSplitWithOffsets|FastBertNormalize)/,
    'Tokenizing and normalizing ops come from TensorFlow Text. Ask for an export that takes token ids, with ' +
      'its vocabulary, and tokenize before the call.',
  ],
  [
    /^(Eager)?PyFunc/,
    'A PyFunc calls Python code that is not in the file. Ask for an export without tf.py_function or tf.numpy_function.',
  ],
];

/** What to ask for instead of a model that needs these ops. */
export const adviceFor = (types: readonly string[]): string[] =>
  ADVICE.filter(([pattern]) => types.some((type) => pattern.test(type))).map(([, advice]) => advice);

export function missingOpsError({ required, conditional }: MissingOps): StatusError {
  const all = [...required, ...conditional];
  const sentences = [
    `this run needs ${required.length > 1 ? 'ops' : 'an op'} that Millrace does not implement: ${required.join(', ')}.`,
    ...(conditional.length ? [`Some branches and loops also need: ${conditional.join(', ')}.`] : []),
    ...adviceFor(all),
  ];
  return unimplemented(sentences.join(' '));
}

/** The nodes behind a `Switch`, which may be dead. */
function guardedNodes(nodes: readonly NodeDef[]): Set<NodeDef> {
  if (!nodes.some(({ op }) => flowRoleOf(op) === 'switch')) return new Set();
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const sourcesOf = (node: NodeDef): NodeDef[] =>
    node.input.flatMap((input) => byName.get(sourceOf(input)) ?? []).filter(({ op }) => !isNextIteration(op));
  const depths = new Map<NodeDef, number>();
  for (const node of postOrder(nodes, sourcesOf)) {
    const sources = sourcesOf(node);
    const role = flowRoleOf(node.op);
    const depth = sources.reduce((deepest, source) => Math.max(deepest, depths.get(source)!), 0);
    const closes = role === 'exit' || (role === 'merge' && sources.length > 1);
    depths.set(node, role === 'switch' ? depth + 1 : Math.max(0, depth - Number(closes)));
  }
  return new Set(nodes.filter((node) => depths.get(node)));
}

/** The attrs that name a function which is called whenever the node runs. */
const ALWAYS_CALLED = new Set(['f', 'cond']);

function scan(library: FunctionLibrary, nodes: readonly NodeDef[], onlyRequired: boolean): string[] {
  const missing = new Set<string>();
  reachableFrom([nodes], (scope) => {
    const guarded = onlyRequired ? guardedNodes(scope) : undefined;
    const callees: string[] = [];
    for (const node of scope) {
      // Without a signature, a node cannot even be planned.
      if (guarded?.has(node) && (library.has(node.op) || findOpDef(node.op))) continue;
      if (library.has(node.op)) callees.push(node.op);
      else if (!findImplementation(node.op)) missing.add(node.op);
      for (const { attr, callee } of functionAttrsOf(node)) {
        if (library.has(callee) && (!onlyRequired || ALWAYS_CALLED.has(attr))) callees.push(callee);
      }
    }
    return callees.map((callee) => library.runningNodesOf(callee));
  });
  return [...missing].sort();
}

/** What `nodes`, and the functions that they call, need and Millrace lacks. */
export function missingOpsOf(library: FunctionLibrary, nodes: readonly NodeDef[]): MissingOps {
  const all = scan(library, nodes, false);
  const required = all.length ? scan(library, nodes, true) : [];
  return { required, conditional: all.filter((type) => !required.includes(type)) };
}

export function requireOps(library: FunctionLibrary, nodes: readonly NodeDef[]): void {
  if (scan(library, nodes, true).length) throw missingOpsError(missingOpsOf(library, nodes));
}
