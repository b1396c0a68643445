// The form in which a graph is run: a pruned session graph, an instantiated function, or a rewrite of either.
import type { DType } from '../core/dtype.js';
import type { BoundOp } from '../kernel/bound-op.js';

export interface Edge {
  readonly node: BodyNode;
  readonly index: number;
}

export interface BodyNode {
  /** For errors and profiles. Inlining makes it a path. */
  readonly name: string;
  readonly op: BoundOp;
  readonly device: string;
  /** A fed tensor or an argument is an edge from a parameter. */
  readonly inputs: Edge[];
  readonly controlInputs: BodyNode[];
  /** Why the compiler last left it to its plain kernel. */
  whyPlain?: string;
}

export interface Body {
  readonly name: string;
  /** `_Arg` nodes, in the order of the arguments. They are not in `nodes`. */
  readonly parameters: readonly BodyNode[];
  /** Every node runs, unless it is dead. Each comes after its inputs, but for edges from `NextIteration`. */
  readonly nodes: readonly BodyNode[];
  readonly results: readonly Edge[];
}

export const dtypeOfEdge = ({ node, index }: Edge): DType => node.op.outputs[index].dtype;
