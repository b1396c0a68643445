// Some ops deal out as many rows as the data asks for: the entries of a sparse feature, or the tokens of one expert of a
// mixture. A share is such a number of rows, and all the tensors that have it.
import type { Body, BodyNode, Edge } from '../../graph/body.js';
import { Origin } from '../clusters/eligibility.js';
import { EdgeMap } from '../clusters/rebuild.js';
import { rowRuleOf, type RowRule } from './row-rules.js';

/** Which of an op's outputs begin a share. */
function dealtOutputs({ op: { type, outputs } }: BodyNode): readonly number[] {
  if (type === 'DynamicPartition') return [...outputs.keys()];
  if (type === 'SparseFillEmptyRows') return [0, 1];
  return /^(Where|Unique|SparseReshape|NonMaxSuppressionV[235])$/.test(type) ? [0] : [];
}

/** That tensors are of one share is a guess, which each run checks. */
export class Shares {
  readonly #dealt = new EdgeMap<number>();
  /** A share that has met another stands for both. */
  readonly #parents: number[] = [];
  readonly #rules = new Map<BodyNode, RowRule>();

  constructor({ nodes }: Body, originOf: (node: BodyNode) => Origin) {
    for (const node of nodes) {
      const outputs = dealtOutputs(node);
      if (!outputs.length) this.#follow(node);
      else if (originOf(node) === Origin.Data)
        for (const index of outputs)
          this.#dealt.getOrAdd({ node, index }, () => this.#parents.push(this.#parents.length) - 1);
    }
  }

  get isEmpty(): boolean {
    return !this.#parents.length;
  }

  #follow(node: BodyNode): void {
    const dealt = this.isEmpty
      ? []
      : [...node.inputs.keys()].filter((i) => this.#dealt.get(node.inputs[i]) !== undefined);
    const rule = dealt.length ? rowRuleOf(node, dealt) : undefined;
    if (!rule) return;
    this.#rules.set(node, rule);
    const [share, ...others] = rule.carriers.map((i) => this.of(node.inputs[i])!);
    for (const other of others) this.#parents[other] = share;
    if (rule.effect === 'kept')
      node.op.outputs.forEach((_, index) => this.#dealt.getOrAdd({ node, index }, () => share));
  }

  of(edge: Edge): number | undefined {
    let share = this.#dealt.get(edge);
    while (share !== undefined && this.#parents[share] !== share) share = this.#parents[share];
    return share;
  }

  ofInputs({ inputs }: BodyNode): number[] {
    return inputs.flatMap((edge) => this.of(edge) ?? []);
  }

  ruleOf(node: BodyNode): RowRule | undefined {
    return this.#rules.get(node);
  }
}

export function sharesIn(body: Body, originOf: (node: BodyNode) => Origin): Shares | undefined {
  const shares = new Shares(body, originOf);
  return shares.isEmpty ? undefined : shares;
}
