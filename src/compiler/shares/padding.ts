// Rounds the rows of a share up, by repeating the last, so that a few programs serve all its sizes. Where that cannot be
// shown to give the same results, or the run fails, the cluster is compiled for the true sizes.
import { slotsOf, type TypedArray } from '../../core/dtype.js';
import { isTask, type Task } from '../../core/task.js';
import { Tensor } from '../../core/tensor.js';
import { scalar } from '../../core/values.js';
import { parameterNode } from '../../graph/binding.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../../graph/body.js';
import type { ClusterOutcome } from '../../runtime/body-call.js';
import { Cluster } from '../clusters/cluster.js';
import { Origin } from '../clusters/eligibility.js';
import type { Extracted } from '../clusters/partition.js';
import type { Compilation } from '../clusters/specialize.js';
import { alongAxis } from '../lowering/elementwise.js';
import type { Evaluator } from '../lowering/evaluator.js';
import { Pending, type Operand } from '../lowering/operand.js';
import { Refusal, type View } from '../primitives/primitive.js';
import { fitsInLanes } from '../program/lanes.js';
import { PaddedRows } from './padded-rows.js';
import type { RowRule } from './row-rules.js';
import type { Shares } from './shares.js';

/** Fewer rows have few sizes as it is. And a single row is another matter: it broadcasts, and can be squeezed out. */
const LEAST_PADDED = 5;
const [LEAST_STEP, SIZES_IN_OCTAVE] = [4, 8];

function paddedCount(count: number): number {
  const step = Math.max(LEAST_STEP, 2 ** (31 - Math.clz32(count)) / SIZES_IN_OCTAVE);
  return step * Math.ceil(count / step);
}

function firstRows({ dtype, shape, size, elements }: Tensor, count: number): Tensor {
  const length = (size / shape[0]) * count * slotsOf(dtype);
  return Tensor.wrap(dtype, shape.with(0, count), (elements as TypedArray).subarray(0, length));
}

/** For each of some edges, its share's place among those that the cluster pads, or -1. */
type Places = readonly number[];

interface Member {
  readonly rule: RowRule;
  readonly places: Places;
}

/** `counts` are the true numbers of rows. */
function* evaluateOnPadding(
  evaluator: Evaluator,
  node: BodyNode,
  { rule, places }: Member,
  inputs: readonly Operand[],
  counts: readonly Operand[],
): Task<readonly Operand[]> {
  const { graph } = evaluator;
  const refusal = (): Refusal => new Refusal('only for padded rows, so it is compiled for their true number instead');
  const isBelowCount = (x: View, input: number): View =>
    graph.map('lessInt', x, (counts[places[input]] as Pending).view);
  const changed = (x: Operand, change: (view: View) => View): Operand => {
    if (!(x instanceof Pending)) throw refusal();
    return new Pending(x.dtype, change(x.view), x.bound);
  };
  if (rule.holds?.(inputs.map(({ shape }) => shape)) === false) throw refusal();
  graph.provenance = { name: node.name, op: node.op.type };
  const operands = inputs.map((x, i) => {
    // An index of a padded row must fail, as it would without.
    if (rule.looksUp && i === 1 && places[0] >= 0)
      return changed(x instanceof Tensor && x.dtype === 'int32' ? new Pending(x.dtype, graph.constant(x)) : x, (rows) =>
        graph.map('select', isBelowCount(rows, 0), rows, graph.int(-1)),
      );
    if (rule.effect !== 'summed' || places[i] < 0) return x;
    return changed(x, (terms) =>
      graph.map('and', terms, alongAxis(isBelowCount(graph.sequence(x.shape[0]), i), 0, x.shape.length)),
    );
  });
  const answer = evaluator.evaluate(node, operands);
  const outputs = isTask(answer) ? yield* answer : answer;
  if (rule.effect === 'kept' && outputs.some(({ shape }) => shape[0] !== inputs[rule.carriers[0]].shape[0]))
    throw refusal();
  return outputs;
}

class PaddedCluster {
  readonly #cluster: Cluster;
  readonly #inputPlaces: Places;
  readonly #resultPlaces: Places;

  constructor(
    compilation: Compilation,
    body: Body,
    origins: readonly Origin[],
    { members, inputs, results }: Extracted,
    shares: Shares,
    padded: readonly number[],
    private readonly exact: Cluster['run'],
  ) {
    const placesOf = (edges: readonly Edge[]): Places => edges.map((edge) => padded.indexOf(shares.of(edge)!));
    [this.#inputPlaces, this.#resultPlaces] = [placesOf(inputs), placesOf(results)];
    const ruled = new Map<BodyNode, Member>();
    members.forEach((node, i) => {
      const places = placesOf(node.inputs);
      if (places.some((place) => place >= 0)) ruled.set(body.nodes[i], { rule: shares.ruleOf(node)!, places });
    });
    const counts = padded.map((_, i) => parameterNode('rows', 'int32', inputs.length + i));
    const counted = { ...body, parameters: [...body.parameters, ...counts] };
    const evaluate: Compilation['evaluate'] = (evaluator, node, operands, args) =>
      ruled.has(node)
        ? evaluateOnPadding(evaluator, node, ruled.get(node)!, operands, args.slice(inputs.length))
        : evaluator.evaluate(node, operands);
    this.#cluster = new Cluster(
      { ...compilation, evaluate },
      counted,
      [...origins, ...counts.map(() => Origin.Data)],
      () => counted,
    );
  }

  readonly run: Cluster['run'] = (inputs, environment, observe) => {
    const counts: number[] = [];
    const padded = [...inputs];
    for (let i = 0; i < inputs.length; i++) {
      const [place, { dtype, shape, size }] = [this.#inputPlaces[i], inputs[i]];
      if (place < 0) continue;
      if (!size || !(shape[0] >= LEAST_PADDED) || (counts[place] ??= shape[0]) !== shape[0])
        return this.exact(inputs, environment, observe);
      const rows = paddedCount(shape[0]);
      if (rows > shape[0]) padded[i] = Tensor.wrap(dtype, shape.with(0, rows), new PaddedRows(inputs[i], rows));
    }
    for (const count of counts) padded.push(scalar('int32', count));
    const conclude = (outcome: ClusterOutcome): ReturnType<Cluster['run']> =>
      'nodes' in outcome
        ? this.exact(inputs, environment, observe)
        : outcome.map((y, i) => (this.#resultPlaces[i] < 0 ? y : firstRows(y, counts[this.#resultPlaces[i]])));
    const answer = this.#cluster.run(padded, environment, observe);
    return isTask(answer) ? followedBy(answer, conclude) : conclude(answer);
  };
}

function* followedBy(
  task: Task<ClusterOutcome>,
  next: (outcome: ClusterOutcome) => ClusterOutcome | Task<ClusterOutcome>,
): Task<ClusterOutcome> {
  const answer = next(yield* task);
  return isTask(answer) ? yield* answer : answer;
}

/** `exact` runs the body as it is. */
export function withPadding(
  compilation: Compilation,
  body: Body,
  origins: readonly Origin[],
  extracted: Extracted,
  exact: Cluster['run'],
): Cluster['run'] {
  const { members, inputs, shares } = extracted;
  if (!shares) return exact;
  const padded = new Set(inputs.flatMap((edge) => shares.of(edge) ?? []));
  inputs.forEach((edge, i) => {
    if (!fitsInLanes(dtypeOfEdge(edge)) || origins[i] !== Origin.Data) padded.delete(shares.of(edge)!);
  });
  for (const node of members) if (!shares.ruleOf(node)) for (const share of shares.ofInputs(node)) padded.delete(share);
  return padded.size ? new PaddedCluster(compilation, body, origins, extracted, shares, [...padded], exact).run : exact;
}
