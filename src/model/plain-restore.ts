// The restore function of most SavedModels only gives each variable one whole tensor. Doing just that, instead of
// planning and running three nodes for each, is a good part of the load of a large model.
import type { Tensor } from '../core/tensor.js';
import { decodeText } from '../core/text.js';
import { stringsOf } from '../core/values.js';
import type { CheckpointReader } from '../formats/checkpoint/reader.js';
import { decodeAttr } from '../graph/binding.js';
import { namesNode } from '../graph/library.js';
import { parseTensorName, sourceOf } from '../graph/names.js';
import type { Operation } from '../graph/operation.js';
import { ANONYMOUS_NAME, type ResourceStore } from '../kernel/resources.js';
import { VariableCell } from '../kernel/variable-cell.js';
import type { FunctionDef, NodeDef } from '../proto/generated/messages.js';
import { calleeOf } from './object-graph.js';
import type { ModelSource } from './source.js';

const PLAIN_OPS = new Set(['Const', 'Identity', 'NoOp', 'RestoreV2', 'AssignVariableOp']);

/** For each argument but the first, what it is assigned. Undefined if the function may do anything else. */
function assignedBy({ nodeDef, signature }: FunctionDef, reader: CheckpointReader): Tensor[] | undefined {
  const [prefix, ...handles] = signature!.inputArg.map(({ name }) => name);
  const [restore, another] = nodeDef.filter(({ op }) => op === 'RestoreV2');
  if (another || restore?.input[0] !== prefix || !nodeDef.every(({ op }) => PLAIN_OPS.has(op))) return undefined;
  const nodes = new Map(nodeDef.map((node) => [node.name, node]));
  const producerOf = (input = ''): NodeDef | undefined => (namesNode(input) ? nodes.get(sourceOf(input)) : undefined);
  const [names, slices] = [1, 2].map((i) => {
    const { op, attr } = producerOf(restore.input[i]) ?? {};
    return op === 'Const' ? stringsOf(decodeAttr(attr!.value) as Tensor) : undefined;
  });
  if (!names || slices?.length !== names.length || slices.some((slice) => slice.length)) return undefined;

  const restored = names.map((name) => reader.deferred(decodeText(name)));
  const values = new Map<string, Tensor>();
  for (const { op, input } of nodeDef) {
    if (op !== 'AssignVariableOp') continue;
    const copy = producerOf(input[1]);
    if (copy?.op !== 'Identity' || producerOf(copy.input[0]) !== restore || values.has(input[0])) return undefined;
    values.set(input[0], restored[parseTensorName(copy.input[0]).index]);
  }
  const isOneToOne = values.size === handles.length && handles.every((handle) => values.has(handle));
  return isOneToOne ? handles.map((handle) => values.get(handle)!) : undefined;
}

const isNamedVariable = ({ type, op, sources }: Operation): boolean =>
  type === 'VarHandleOp' && !sources.length && op!.attrs.shared_name !== ANONYMOUS_NAME;

function plainValuesOf({ graph, metaGraph }: ModelSource, reader: CheckpointReader): [Operation, Tensor][] | undefined {
  const { restoreOpName, filenameTensorName } = metaGraph.saverDef!;
  const call = graph.operation(sourceOf(restoreOpName));
  const callee = call && calleeOf(call);
  if (!callee || call.controlInputs.length) return undefined;
  const [prefix, ...variables] = call.inputs.map(({ operation }) => operation);
  if (prefix?.name !== sourceOf(filenameTensorName) || !variables.every(isNamedVariable)) return undefined;
  const values = assignedBy(graph.library.definitionOf(callee), reader);
  const fits =
    values?.length === variables.length && variables.every(({ op }, i) => op!.attrs.dtype === values[i].dtype);
  return fits ? variables.map((variable, i) => [variable, values[i]]) : undefined;
}

/** Gives false, having done nothing, where the restore op has to run. */
export function restorePlainly(source: ModelSource, reader: CheckpointReader, resources: ResourceStore): boolean {
  let values: ReturnType<typeof plainValuesOf>;
  try {
    values = plainValuesOf(source, reader);
  } catch {
    // The restore op meets the same fault, and names its node.
  }
  for (const [{ op }, value] of values ?? []) {
    const { container, shared_name } = op!.attrs as Record<string, string>;
    const cell = new VariableCell(shared_name, value.dtype);
    cell.assign(value);
    resources.handle(container, shared_name).resource = cell;
  }
  return values !== undefined;
}
