// Loops that count up to a limit, so that how many iterations are left can be told without running the condition.
import { Tensor } from '../../core/tensor.js';
import { numbersOf } from '../../core/values.js';
import { dtypeOfEdge, type Body, type Edge } from '../../graph/body.js';
import { isConstant, passesOn } from '../lowering/script.js';

/** A loop's variable, by its position, or a constant. */
type Quantity = number | Tensor;

const CONDITION_OPS = /^(Const|Identity|Less|LogicalAnd|NoOp)$/;

function originalOf(edge: Edge): Edge {
  while (passesOn(edge.node)) [edge] = edge.node.inputs;
  return edge;
}

function quantityOf({ parameters }: Body, edge: Edge): Quantity | undefined {
  const { node } = originalOf(edge);
  if (isConstant(node)) return node.op.attrs.value as Tensor;
  return parameters.includes(node) ? parameters.indexOf(node) : undefined;
}

/** Whether each iteration adds one to this integer. */
export function isCounter(body: Body, position: number): boolean {
  const result = originalOf(body.results[position]);
  if (!/^Add(V2)?$/.test(result.node.op.type) || !/^int(32|64)$/.test(dtypeOfEdge(result))) return false;
  const [from, step] = result.node.inputs.map((edge) => quantityOf(body, edge));
  return from === position && step instanceof Tensor && !step.shape.length && numbersOf(step)[0] === 1;
}

/** The pairs of a counter and a limit that stays the same, if the condition is only that each is below its limit. */
function comparisonsOf(cond: Body, body: Body): [number, Quantity][] | undefined {
  if (cond.results.length !== 1 || !cond.nodes.every(({ op }) => CONDITION_OPS.test(op.type))) return undefined;
  const terms = new Set([originalOf(cond.results[0]).node]);
  const comparisons: [number, Quantity][] = [];
  for (const { op, inputs } of terms) {
    if (op.type === 'LogicalAnd') {
      for (const edge of inputs) terms.add(originalOf(edge).node);
      continue;
    }
    const [counter, limit] = inputs.map((edge) => quantityOf(cond, edge));
    if (op.type !== 'Less' || typeof counter !== 'number' || !isCounter(body, counter)) return undefined;
    if (limit === undefined || (typeof limit === 'number' && quantityOf(body, body.results[limit]) !== limit))
      return undefined;
    comparisons.push([counter, limit]);
  }
  return comparisons;
}

/** Gives how many more iterations the loop's variables ask for, or NaN where it cannot tell. */
export type Countdown = (variables: readonly Tensor[]) => number;

/** Both functions must take the loop's variables, and the body must give them. */
export function countdownOf(cond: Body, body: Body): Countdown | undefined {
  const comparisons = comparisonsOf(cond, body);
  if (!comparisons) return undefined;
  return (variables) => {
    const valueOf = (quantity: Quantity): number => {
      const tensor = typeof quantity === 'number' ? variables[quantity] : quantity;
      const value = tensor.shape.length ? NaN : numbersOf(tensor)[0];
      return Number.isSafeInteger(value) ? value : NaN;
    };
    return comparisons.reduce((left, [counter, limit]) => Math.min(left, valueOf(limit) - valueOf(counter)), Infinity);
  };
}
