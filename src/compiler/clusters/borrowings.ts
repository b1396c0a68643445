// Which of its inputs a cluster holds on to: those that it folds in, and any that it may make a variable's value.
import type { Body, BodyNode } from '../../graph/body.js';
import { callsFunctions } from '../lowering/evaluator.js';
import { Origin } from './eligibility.js';

const READERS = /^(Identity|ReadVariableOp|ResourceGather)$/;

const mayAssign = ({ op }: BodyNode): boolean =>
  callsFunctions(op) || (!READERS.test(op.type) && op.inputs.some(({ dtype }) => dtype === 'resource'));

export function borrowingsOf({ nodes }: Body, origins: readonly Origin[]): boolean[] {
  const assigns = nodes.some(mayAssign);
  return origins.map((origin) => origin === Origin.Data && !assigns);
}
