// Large inputs and outputs are not copied: kernels are lent the addresses of the tensors' own arrays.
import type { Block, Lender } from '../../codegen/backend.js';
import type { DType } from '../../core/dtype.js';
import { allocateUncleared } from '../../core/fast-loops.js';
import { sizeOf } from '../../core/shape.js';
import { failedPrecondition } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import type { Primitive } from '../primitives/primitive.js';
import type { Blueprint, Output } from './layout.js';
import type { Buffer } from './memory-plan.js';
import type { Argument } from './pass.js';
import { Spares } from './spares.js';
import { LANE_BYTES, writeAddress } from './workspace.js';

/** The dtypes whose arrays hold just what lanes do. */
const LENT_DTYPES: readonly DType[] = ['float32', 'int32'];

/** A buffer that lies in an input's array, by its position among the inputs; or else in a fresh one for an output. */
interface Debt {
  readonly input?: number;
  readonly output?: Pick<Output, 'dtype' | 'shape'> & { readonly index: number };
  /** The arguments that point into it. */
  readonly slots: number[];
  readonly byteOffsets: number[];
}

/** The engine cannot see that machine code uses an array, so each is held here until its run has ended. */
const open = new Set<Loan>();

/** The arrays of one run. */
export class Loan {
  /** Only those that are lent. They hold anything until the run has succeeded. */
  readonly outputs: (Tensor | undefined)[] = [];
  readonly #arrays: ArrayBufferView[];

  constructor(
    private readonly lender: Lender,
    private readonly debts: readonly Debt[],
    inputs: readonly Tensor[],
  ) {
    this.#arrays = debts.map(({ input, output }) => {
      if (!output) return inputs[input!].elements as ArrayBufferView;
      const { dtype, shape, index } = output;
      this.outputs[index] = allocateUncleared(dtype, shape) ?? new Spares(lender).take(dtype, shape);
      return this.outputs[index].elements as ArrayBufferView;
    });
    open.add(this);
  }

  /** Points a program's table of arguments at the arrays. */
  link(table: Block): void {
    this.debts.forEach(({ slots, byteOffsets }, i) => {
      if (!this.#arrays[i].byteLength) throw failedPrecondition("an input's buffer has been transferred elsewhere");
      const address = this.lender.addressOf(this.#arrays[i]);
      slots.forEach((slot, j) => writeAddress(table, slot, address + byteOffsets[j]));
    });
  }

  end(): void {
    open.delete(this);
  }
}

export type Borrower = (inputs: readonly Tensor[]) => Loan;

/** Which buffers of a program are lent, and so take no room in the arena. */
export class LoanPlan {
  readonly #debts = new Map<Buffer, Debt>();

  /** The inputs come first, since no step may write over one that is lent. */
  constructor(
    private readonly lender: Lender,
    { inputs, inputTypes }: Blueprint,
  ) {
    inputs.forEach((buffer, input) => this.#add(buffer, inputTypes[input], { input }));
  }

  #add(buffer: Buffer, dtype: DType, role: Pick<Debt, 'input' | 'output'>): void {
    if (LENT_DTYPES.includes(dtype) && buffer.size * LANE_BYTES >= this.lender.leastBytes)
      this.#debts.set(buffer, { ...role, slots: [], byteOffsets: [] });
  }

  has(buffer: Buffer): boolean {
    return this.#debts.has(buffer);
  }

  /** `homes` are those of the outputs, and then of the other results. Only steps write to one that `isOwn`. */
  addOutputs(outputs: readonly Output[], homes: readonly Primitive[], isOwn: (home: Primitive) => boolean): void {
    outputs.forEach(({ dtype, shape }, index) => {
      const home = homes[index];
      if (isOwn(home) && home.size === sizeOf(shape) && homes.indexOf(home) === homes.lastIndexOf(home))
        this.#add(home, dtype, { output: { dtype, shape, index } });
    });
  }

  /** `args` is the program's whole table. Undefined if nothing is lent. */
  borrowerFor(args: readonly Argument[]): Borrower | undefined {
    args.forEach((arg, slot) => {
      if (typeof arg === 'number') return;
      this.#debts.get(arg.buffer)?.slots.push(slot);
      this.#debts.get(arg.buffer)?.byteOffsets.push(arg.offset * LANE_BYTES);
    });
    const debts = [...this.#debts.values()].filter(({ slots }) => slots.length);
    return debts.length ? borrowerOf(this.lender, debts) : undefined;
  }
}

/** Apart from the plan, which holds primitives. */
const borrowerOf =
  (lender: Lender, debts: readonly Debt[]): Borrower =>
  (inputs) =>
    new Loan(lender, debts, inputs);

export const planLoans = (lender: Lender | undefined, blueprint: Blueprint): LoanPlan | undefined =>
  lender && new LoanPlan(lender, blueprint);
