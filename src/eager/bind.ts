// Checking an op's attrs and dtypes costs more than a small kernel does, so it is done once for each distinct call.
import type { Tensor } from '../core/tensor.js';
import { BoundOp } from '../kernel/bound-op.js';
import { settings } from '../platform/settings.js';
import { rememberFunctions } from './calls.js';

export type GivenAttrs = Readonly<Record<string, unknown>>;

/** A tree with one level for each part of a call: the op's name, each dtype, each attr's name and value. */
class CallTree extends Map<unknown, CallTree> {
  op: BoundOp | undefined;
}

const MAX_BRANCHES = 20_000;
const [LIST_START, LIST_END, NEGATIVE_ZERO] = [Symbol(), Symbol(), Symbol()];

let recentCalls = new CallTree();
let branches = 0;
/** Never forgotten: a random op goes on from its last call, and an unnamed table belongs to the op that made it. */
const statefulOps = new CallTree();

function branch(tree: CallTree, key: unknown): CallTree {
  let next = tree.get(key);
  if (!next) {
    tree.set(key, (next = new CallTree()));
    branches++;
  }
  return next;
}

/** Undefined for a value that can change, or that holds on to memory: bytes, a tensor or a function. */
function branchOnValue(tree: CallTree, value: unknown): CallTree | undefined {
  if (value === null || typeof value !== 'object') return branch(tree, Object.is(value, -0) ? NEGATIVE_ZERO : value);
  if (!Array.isArray(value)) return undefined;
  let next: CallTree | undefined = branch(tree, LIST_START);
  for (let i = 0; next && i < value.length; i++) next = branchOnValue(next, value[i]);
  return next && branch(next, LIST_END);
}

function branchOnAttrs(tree: CallTree, attrs: GivenAttrs): CallTree | undefined {
  let next: CallTree | undefined = branch(tree, LIST_END);
  for (const name of Object.keys(attrs)) next &&= branchOnValue(branch(next, name), attrs[name]);
  return next;
}

/** The first of the ops that equal `op`, however their attrs were written. */
function firstEqual(op: BoundOp): BoundOp {
  const values = op.def.attrs.map((attr) => op.attrs[attr.name]);
  const leaf = branchOnValue(branch(statefulOps, op.type), values);
  return leaf ? (leaf.op ??= op) : op;
}

function bindAnew(type: string, inputs: readonly Tensor[], attrs: GivenAttrs | undefined): BoundOp {
  // From the first op on, `configure` is too late.
  settings();
  const dtypes = inputs.map((input) => input.dtype);
  const op = BoundOp.of(type, dtypes, attrs);
  if (op.implementation?.routine && attrs) rememberFunctions(op, attrs);
  const keepsState = op.def.stateful && ('seed' in op.attrs || op.attrs.shared_name === '');
  return keepsState && op.implementation ? firstEqual(op) : op;
}

export function bindOp(type: string, inputs: readonly Tensor[], attrs?: GivenAttrs): BoundOp {
  if (branches > MAX_BRANCHES) [recentCalls, branches] = [new CallTree(), 0];
  let tree = branch(recentCalls, type);
  for (const input of inputs) tree = branch(tree, input.dtype);
  const leaf = attrs ? branchOnAttrs(tree, attrs) : tree;
  if (leaf?.op) return leaf.op;
  const op = bindAnew(type, inputs, attrs);
  // An op that is lacking now may be defined later.
  if (leaf && op.implementation) leaf.op = op;
  return op;
}
