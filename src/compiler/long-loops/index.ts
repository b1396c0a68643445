// A loop that is not unrolled whole goes in laps, so that what it carries is copied and packed once in each.
import { currentMeter } from '../../core/meter.js';
import { range, sameShape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { opaquesOf } from '../../core/values.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../../graph/body.js';
import { BoundOp } from '../../kernel/bound-op.js';
import type { Routine } from '../../kernel/definition.js';
import { TensorList } from '../../ops/state/tensor-list.js';
import type { FunctionAttr } from '../../proto/op-def.js';
import { isClusterNode, type FunctionResolver } from '../../runtime/body-call.js';
import { hasDeadness } from '../clusters/deadness.js';
import { inlineCalls, tryResolve } from '../clusters/inline.js';
import { leavePlain, PlainReason } from '../clusters/plain-reasons.js';
import { countdownOf } from './counting.js';
import { isWithoutEffects, lapOf, type Lap } from './lap.js';

const ITERATIONS = 16;
/** Past these, an iteration's own work dwarfs what a lap saves. */
const [MOST_NODES, MOST_ITEM_ELEMENTS] = [1000, 2 ** 20];
/** An inner loop may carry a very long list, and start very often. */
const SAMPLED_ITEMS = 32;

/** The size of each item, if that is a list whose items seem alike; else Infinity. Anything else counts as nothing. */
function itemSizeOf(variable: Tensor): number {
  const [list] = variable.dtype === 'variant' ? opaquesOf(variable) : [];
  if (!(list instanceof TensorList)) return 0;
  const count = Math.min(list.length, SAMPLED_ITEMS);
  const items = range(count).flatMap((i) => list.items.get(Math.floor((i * list.length) / count)) ?? []);
  return items.every(({ shape }) => sameShape(shape, items[0].shape)) ? (items[0]?.size ?? 0) : Infinity;
}

/** Whether one iteration suggests that all have the same small shapes, so that a lap is compiled only once. */
const isSteady = (before: readonly Tensor[], after: readonly Tensor[]): boolean =>
  before.every(({ shape }, i) => sameShape(shape, after[i].shape)) &&
  after.reduce((sum, variable) => sum + itemSizeOf(variable), 0) <= MOST_ITEM_ELEMENTS;

function fits({ outputTypes }: BoundOp, cond: Body, body: Body): boolean {
  const taken = ({ parameters }: Body): string[] => parameters.map(({ op }) => op.outputs[0].dtype);
  return [taken(cond), taken(body), body.results.map(dtypeOfEdge)].every((types) => `${types}` === `${outputTypes}`);
}

class LongLoops {
  /** By the body of one iteration. */
  readonly #laps = new Map<Body, Body | undefined>();

  constructor(
    private readonly resolve: FunctionResolver,
    private readonly partition: (lap: Lap) => Body,
  ) {}

  #compiled(body: Body): Body | undefined {
    const inlined = inlineCalls(body, this.resolve);
    if (inlined.nodes.length > MOST_NODES || hasDeadness(inlined) || !isWithoutEffects(inlined)) return undefined;
    const lap = lapOf(inlined, ITERATIONS);
    if (!lap) return undefined;
    leavePlain([...lap.errands], () => PlainReason.errand);
    const partitioned = this.partition(lap);
    // A plain op in the midst of the arithmetic leaves a cluster for each iteration.
    return partitioned.nodes.filter(isClusterNode).length < ITERATIONS ? partitioned : undefined;
  }

  #lapFor(body: Body): Body | undefined {
    if (!this.#laps.has(body)) this.#laps.set(body, currentMeter().keep(() => this.#compiled(body)).value);
    return this.#laps.get(body);
  }

  /** The same op, with a routine that leaves only the first and the last few iterations to the usual one. */
  inLaps(op: BoundOp): BoundOp {
    const callee = op.attrs.body as FunctionAttr;
    const [cond, body] = [op.attrs.cond as FunctionAttr, callee].map((attr) => tryResolve(this.resolve, attr));
    const countdown = cond && body && fits(op, cond, body) && countdownOf(cond, body);
    if (!countdown) return op;
    const lapFor = (): Body | undefined => this.#lapFor(body);
    const routine: Routine = function* (context, first) {
      let args = first;
      if (countdown(args) > 2 * ITERATIONS) {
        args = yield { callee, args };
        const lap = isSteady(first, args) && lapFor();
        while (lap && countdown(args) > ITERATIONS) args = yield { callee, args, body: lap };
      }
      return yield* op.implementation!.routine!(context, args);
    };
    const implementation = { ...op.implementation!, routine };
    return new BoundOp(op.def, op.attrs, op.nodeName, { inputs: op.inputs, outputs: op.outputs, implementation });
  }
}

const isLoop = ({ op }: BodyNode): boolean => /^(Stateless)?While$/.test(op.type);

/** Gives the rewrite of a body that has been partitioned. */
export function longLoopRewriter(resolve: FunctionResolver, partition: (lap: Lap) => Body): (body: Body) => Body {
  const loops = new LongLoops(resolve, partition);
  return (body) => {
    if (!body.nodes.some(isLoop) || hasDeadness(body)) return body;
    const copies = new Map<BodyNode, BodyNode>();
    const copyOf = (node: BodyNode): BodyNode => copies.get(node) ?? node;
    const edgeFor = ({ node, index }: Edge): Edge => ({ node: copyOf(node), index });
    for (const node of body.nodes) {
      const op = isLoop(node) ? loops.inLaps(node.op) : node.op;
      copies.set(node, {
        ...node,
        op,
        inputs: node.inputs.map(edgeFor),
        controlInputs: node.controlInputs.map(copyOf),
      });
    }
    return { ...body, nodes: [...copies.values()], results: body.results.map(edgeFor) };
  };
}
