// Where sizes come from the data, as those of sparse features do, a cluster may never meet the same shapes twice.
import { isInteger } from '../../core/dtype.js';
import type { Body, BodyNode } from '../../graph/body.js';
import { callsFunctions } from '../lowering/evaluator.js';
import { findLowering } from '../lowering/lowering.js';

/** Compilations that need not be used again, and the runs without one that earn another. */
const MOST_UNREPAID = 16;
const RUNS_TO_RETRY = 64;
/** With more input elements than this, compiling for one run may be quicker than the plain kernels. */
const MOST_ELEMENTS = 2 ** 16;
const COPIES = /^(Const|ReadVariableOp|(Resource)?Gather(V2|Nd)?|ConcatV2|Pack|Tile|Pad|Select(V2)?)$/;

/** Whether the plain kernel gives the same bits as generated code. */
const isExact = ({ op }: BodyNode): boolean =>
  !callsFunctions(op) &&
  (COPIES.test(op.type) ||
    (findLowering(op)?.isFree === true && !op.def.stateful) ||
    [...op.inputs, ...op.outputs].every(({ dtype }) => isInteger(dtype) || dtype === 'bool' || dtype === 'resource'));

/** Says when to stop compiling for new shapes. A result must not depend on earlier runs, so only an exact body stops. */
export class Patience {
  #left = MOST_UNREPAID;
  #isExact: boolean | undefined;

  constructor(private readonly body: Body) {}

  noteReuse(): void {
    if (this.#left < MOST_UNREPAID) this.#left++;
  }

  /** For new shapes, of so many `elements`. */
  allowsCompiling(elements: number): boolean {
    if (this.#left < 1) {
      this.#left += 1 / RUNS_TO_RETRY;
      return elements > MOST_ELEMENTS || !(this.#isExact ??= this.body.nodes.every(isExact));
    }
    this.#left--;
    return true;
  }
}
