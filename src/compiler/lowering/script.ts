// A function's body, readied for being evaluated once in each iteration of a loop.
import type { Tensor } from '../../core/tensor.js';
import type { Body, BodyNode, Edge } from '../../graph/body.js';

interface Step {
  readonly node: BodyNode;
  readonly inputs: readonly number[];
  readonly firstOutput: number;
}

/** Values are numbered: first the arguments, then the constants, and then the outputs of each step. */
export interface Script {
  readonly body: Body;
  readonly constants: readonly Tensor[];
  /** Only the nodes that do something. */
  readonly steps: readonly Step[];
  readonly results: readonly number[];
}

export const isConstant = ({ op }: BodyNode): boolean =>
  op.type === 'Const' && (op.attrs.value as Tensor).dtype === op.attrs.dtype;

/** Reading a reference is not nothing: it fixes the moment at which the variable is read. */
export const passesOn = ({ op, inputs }: BodyNode): boolean =>
  op.type === 'Identity' && !inputs[0].node.op.outputs[inputs[0].index].arg.isRef;

export function scriptOf(body: Body): Script {
  const constants = body.nodes.filter(isConstant);
  const firstOutputs = new Map([...body.parameters, ...constants].map((node, i) => [node, i]));
  const numberOf = ({ node, index }: Edge): number => firstOutputs.get(node)! + index;
  const steps: Step[] = [];
  let count = firstOutputs.size;
  for (const node of body.nodes) {
    if (passesOn(node)) firstOutputs.set(node, numberOf(node.inputs[0]));
    if (firstOutputs.has(node) || node.op.type === 'NoOp') continue;
    steps.push({ node, inputs: node.inputs.map(numberOf), firstOutput: count });
    firstOutputs.set(node, count);
    count += node.op.outputs.length;
  }
  return {
    body,
    constants: constants.map(({ op }) => op.attrs.value as Tensor),
    steps,
    results: body.results.map(numberOf),
  };
}
