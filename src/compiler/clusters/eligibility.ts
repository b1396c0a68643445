// What can be said of nodes before any shape is known.
import { isInteger } from '../../core/dtype.js';
import type { Body, BodyNode } from '../../graph/body.js';
import type { BoundOp } from '../../kernel/bound-op.js';
import type { FunctionAttr } from '../../proto/op-def.js';
import type { FunctionResolver } from '../../runtime/body-call.js';
import { callsFunctions, isFoldable, namesVariable } from '../lowering/evaluator.js';
import { findLowering } from '../lowering/lowering.js';
import { roleOf } from './deadness.js';
import { tryResolve } from './inline.js';
import { PlainReason, whyNotLowered } from './plain-reasons.js';

/** What a node's outputs depend on, from the least to the most: constants and variables, shapes too, or data. */
export enum Origin {
  Constant,
  Shape,
  Data,
}

const SHAPE_OPS = new Set(['Shape', 'ShapeN', 'Size', 'Rank']);
const VARIABLE_OPS = new Set(['Variable', 'VariableV2', 'ReadVariableOp']);
const MAX_NESTING = 32;

const SHAPE_ARITHMETIC = /^(Identity|Pack|Unpack|ConcatV2|StridedSlice|Cast|Mul|Add(V2)?|Sub|FloorDiv)$/;

/**
 * The nodes that a `Reshape` works its shape out from, such as a batch size that is fed, or that a loop's body is given.
 * Those change only when shapes do. The size of a `Fill`, say, may be new in every iteration.
 */
function sizesIn({ nodes }: Body): Set<BodyNode> {
  const sizes = new Set(nodes.filter(({ op }) => op.type === 'Reshape').map(({ inputs }) => inputs[1].node));
  for (const { op, inputs } of sizes) {
    if (SHAPE_ARITHMETIC.test(op.type))
      for (const edge of op.type === 'StridedSlice' ? inputs.slice(0, 1) : inputs) sizes.add(edge.node);
  }
  return sizes;
}

export function originsOf(body: Body, parameterOrigins: readonly Origin[] = []): (node: BodyNode) => Origin {
  const isInt = ({ op }: BodyNode): boolean => isInteger(op.outputs[0].dtype);
  const sizes = !parameterOrigins.length && body.parameters.some(isInt) ? sizesIn(body) : undefined;
  const origins = new Map<BodyNode, Origin>(
    body.parameters.map((node, i) => [node, sizes?.has(node) && isInt(node) ? Origin.Shape : parameterOrigins[i]]),
  );
  const of = (node: BodyNode): Origin => origins.get(node) ?? Origin.Data;
  // The gradient of a loop takes the shapes of each iteration from lists.
  const shapeSources = new Set(
    body.nodes
      .filter(({ op }) => /^(BroadcastGradientArgs|StridedSliceGrad)$/.test(op.type))
      .flatMap(({ op, inputs }) => inputs.slice(0, op.type === 'StridedSliceGrad' ? 1 : 2).map((edge) => edge.node)),
  );
  const originOf = (node: BodyNode): Origin => {
    const { op, inputs } = node;
    if (op.type === 'TensorListPopBack' && shapeSources.has(node)) return Origin.Shape;
    const kind = roleOf(node);
    if (VARIABLE_OPS.has(op.type) || namesVariable(op)) return Origin.Constant;
    if (kind === 'switch' || kind === 'enter' || op.type === 'Identity') return of(inputs[0].node);
    if (kind || !isFoldable(op)) return Origin.Data;
    const latest = inputs.reduce((origin, edge) => Math.max(origin, of(edge.node)), Origin.Constant);
    return SHAPE_OPS.has(op.type) ? Origin.Shape : latest;
  };
  for (const node of body.nodes) origins.set(node, originOf(node));
  return of;
}

function calleesOf({ def, attrs }: BoundOp): FunctionAttr[] {
  return def.attrs
    .filter((attr) => attr.type.includes('func'))
    .flatMap((attr) => attrs[attr.name] as FunctionAttr | FunctionAttr[]);
}

export class Eligibility {
  readonly #functions = new Map<Body, boolean>();
  #nesting = 0;

  constructor(private readonly resolve: FunctionResolver) {}

  /** Whether a node may be part of a cluster. Its shapes can still rule it out. */
  allows(node: BodyNode, originOf: (node: BodyNode) => Origin): boolean {
    const { op, inputs } = node;
    if (roleOf(node)) return false;
    if (callsFunctions(op))
      return calleesOf(op).every((callee) => this.#allowsFunction(tryResolve(this.resolve, callee)));
    if (namesVariable(op) || (originOf(node) !== Origin.Data && isFoldable(op))) return true;
    const lowering = findLowering(op);
    return !!lowering && !lowering.sizingInputs?.some((i) => originOf(inputs[i].node) === Origin.Data);
  }

  /** Why a node that no cluster took is on the plain path. */
  explain(node: BodyNode, originOf: (node: BodyNode) => Origin): string {
    if (this.allows(node, originOf)) return PlainReason.tooLittleWork;
    if (findLowering(node.op)?.sizingInputs) return PlainReason.sizeFromData;
    return roleOf(node) || callsFunctions(node.op) ? PlainReason.controlFlow : whyNotLowered(node.op);
  }

  #allowsFunction(body: Body | undefined): boolean {
    if (!body || this.#nesting >= MAX_NESTING) return false;
    if (!this.#functions.has(body)) {
      // While it is being looked at it counts as not allowed, which rules recursion out.
      this.#functions.set(body, false);
      const originOf = originsOf(body);
      // Integers in a function are most often its loop counter, which unrolling makes known.
      const isCounting = ({ op }: BodyNode): boolean =>
        isFoldable(op) && op.inputs.every((port) => isInteger(port.dtype));
      this.#nesting++;
      this.#functions.set(
        body,
        body.nodes.every((node) =>
          this.allows(node, (other) => (other === node && isCounting(node) ? Origin.Shape : originOf(other))),
        ),
      );
      this.#nesting--;
    }
    return this.#functions.get(body)!;
  }
}
