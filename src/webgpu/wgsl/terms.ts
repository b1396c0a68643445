// Writes the terms of a nest as statements. All addresses are u32, so a negative stride wraps around.
import { coalesced, termsUnder, volumeOf, type Axis, type Nest, type Term } from '../../codegen/kernels/nest.js';
import { applyLaneOp, asType, type Expression } from './lane-ops.js';

/** By the name of a shader's variable: the axes that it counts through, in row-major order. */
export type Indices = Readonly<Record<string, readonly Axis[]>>;

/** Where a slot is bound, and whether a lookup that takes its indices from there can fail. */
export interface SlotBinding {
  readonly binding: number;
  readonly isTrusted?: boolean;
}

const signed = (amount: number, factor = ''): string => ` ${amount < 0 ? '-' : '+'} ${factor}${Math.abs(amount)}u`;

/** What `index` adds to the address of a slot, as text to append to it. */
export function stepsOf(index: string, axes: readonly Axis[], slot: number): string {
  const own = axes.map(({ size, strides }) => ({ size, reduced: false, strides: [strides[slot]] }));
  const joined = coalesced({ slotCount: 1, axes: own, terms: [], stores: [] }).axes;
  const steps = joined.map(({ size, strides: [stride] }, i) => {
    const inner = volumeOf(joined.slice(i + 1));
    return stride ? signed(stride, `${index}${inner > 1 ? ` / ${inner}u` : ''}${i ? ` % ${size}u` : ''} * `) : '';
  });
  return steps.join('');
}

export const parametersOf = (indices: Indices): string[] => Object.keys(indices).map((name) => `${name}: u32`);

export class TermWriter {
  constructor(
    readonly nest: Nest,
    private readonly slots: readonly SlotBinding[],
  ) {}

  /** Where a slot starts is data, so that steps which differ only in that share a shader. */
  address(slot: number, indices: Indices, offset = 0): string {
    const steps = Object.entries(indices).map(([index, axes]) => stepsOf(index, axes, slot));
    return `starts[${slot >> 2}][${slot & 3}]${offset ? signed(offset) : ''}${steps.join('')}`;
  }

  element(slot: number, address: string): string {
    return `buffer${this.slots[slot].binding}[${address}]`;
  }

  /** Statements that compute `roots`, and the names of their values. */
  compute(roots: readonly number[], indices: Indices, total?: Expression): { code: string; values: Expression[] } {
    const needed = new Set(termsUnder(this.nest, roots));
    const values: Expression[] = [];
    const lines = this.nest.terms.flatMap((term, i) => {
      if (!needed.has(term)) return [];
      const { type, code } = term.op === 'total' ? total! : this.#expression(term, indices, values);
      values[i] = { type, code: `t${i}` };
      return [`let t${i} = ${code};`];
    });
    return { code: lines.join('\n'), values: roots.map((root) => values[root]) };
  }

  #expression(term: Exclude<Term, { op: 'total' }>, indices: Indices, values: readonly Expression[]): Expression {
    const read = (slot: number, offset = 0, more = ''): string =>
      this.element(slot, this.address(slot, indices, offset) + more);
    if (term.op === 'load') return { type: 'u32', code: read(term.slot, term.offset) };
    if (term.op === 'lookup') {
      const { slot, indexSlot, stride, limit } = term;
      const index = this.slots[indexSlot].isTrusted ? read(indexSlot) : `checked(${read(indexSlot)}, ${limit}u)`;
      return { type: 'u32', code: read(slot, 0, signed(stride, `${index} * `)) };
    }
    return applyLaneOp(
      term.op,
      term.args.map((arg) => values[arg]),
    );
  }

  /** The function `finish`, which takes the indices and any total, and computes and stores what follows from them. */
  finishFunction(indices: Indices, totalType?: Expression['type']): string {
    const { stores } = this.nest;
    const roots = stores.map(({ term }) => term);
    const { code, values } = this.compute(roots, indices, totalType && { type: totalType, code: 'total' });
    const writes = stores.map(
      ({ slot, offset }, i) =>
        `${this.element(slot, this.address(slot, indices, offset))} = ${asType('u32', values[i])};`,
    );
    const parameters = [...parametersOf(indices), ...(totalType ? [`total: ${totalType}`] : [])];
    return `fn finish(${parameters.join(', ')}) {\n${code}\n${writes.join('\n')}\n}`;
  }
}

/** One way of running a nest. Its body sees `workgroup` and `thread`, each counted from zero. */
export interface Strategy {
  /** For profiles. */
  readonly name: string;
  readonly threads: number;
  readonly workgroups: number;
  readonly declarations: string;
  readonly body: string;
}
