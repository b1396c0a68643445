// The variables of a model: which nodes they are, and `Variable`s that share their state.
import type { DType } from '../core/dtype.js';
import type { PartialShape, TensorSpec } from '../core/shape.js';
import { Tensor } from '../core/tensor.js';
import { Variable } from '../eager/variable.js';
import type { Graph } from '../graph/graph.js';
import { sourceOf } from '../graph/names.js';
import type { Operation } from '../graph/operation.js';
import { findEndpoints, neededOperations, type RunPlan } from '../graph/prune.js';
import { STATELESS } from '../kernel/compose.js';
import { AnonymousHandle, type ResourceStore } from '../kernel/resources.js';
import { decodeMessage } from '../proto/codec.js';
import type { MetaGraphDef } from '../proto/generated/messages.js';
import type { ModelSource } from './source.js';

export interface VariableNode {
  readonly operation: Operation;
  readonly name: string;
  readonly spec: TensorSpec;
  readonly trainable: boolean;
}

export const isVariableOp = ({ type }: Operation): boolean =>
  type === 'VarHandleOp' || type === 'VariableV2' || type === 'Variable';

function trainableNames(metaGraph: MetaGraphDef | undefined): Set<string> {
  const listed = metaGraph?.collectionDef.trainable_variables?.kind;
  if (listed?.case === 'nodeList') return new Set(listed.value.value.map(sourceOf));
  const defs = listed?.case === 'bytesList' ? listed.value.value : [];
  return new Set(defs.map((bytes) => sourceOf(decodeMessage('VariableDef', bytes, 'DATA_LOSS').variableName)));
}

/** In the order of the Python objects where there are any, and otherwise in the graph's. */
export function variableNodesOf({
  graph,
  metaGraph,
  objectGraph,
  assets = [],
}: Partial<ModelSource> & { graph: Graph }): VariableNode[] {
  const nodes = new Map<Operation, VariableNode>();
  const add = (operation: Operation, name: string, trainable: boolean): void => {
    const spec = { dtype: operation.attrs.dtype as DType, shape: operation.attrs.shape as PartialShape };
    if (!nodes.has(operation)) nodes.set(operation, { operation, name, spec, trainable });
  };
  objectGraph?.objects.forEach(({ kind }, id) => {
    if (kind.case !== 'variable') return;
    const operation = objectGraph.outputOf(id)?.operation;
    if (operation && isVariableOp(operation)) add(operation, kind.value.name || operation.name, kind.value.trainable);
  });

  // TensorFlow 2 keeps the path of each asset in a variable.
  const assetUsers = assets.flatMap(({ tensor }) => graph.operation(sourceOf(tensor))?.output(0).consumers ?? []);
  const holdsPath = new Set(
    assetUsers.map(({ operation }) => operation.type === 'AssignVariableOp' && operation.inputs[0].operation),
  );
  // Keras 3 leaves variables in the graph that nothing but the saver uses, if that.
  const { saveTensorName = '', restoreOpName = '' } = metaGraph?.saverDef ?? {};
  const saverCalls = [saveTensorName, restoreOpName].map(sourceOf);
  const isUse = ({ type, name }: Operation): boolean => type.endsWith('PartitionedCall') && !saverCalls.includes(name);
  const isLive = (operation: Operation): boolean =>
    !objectGraph?.objects.length || operation.output(0).consumers.some((consumer) => isUse(consumer.operation));
  const trainable = trainableNames(metaGraph);
  for (const operation of graph.operations) {
    if (isVariableOp(operation) && !holdsPath.has(operation) && isLive(operation))
      add(operation, operation.name, trainable.has(operation.name));
  }
  return [...nodes.values()];
}

/** Those of `nodes` that a run of `plan` uses. */
export function variablesUsedBy(graph: Graph, plan: RunPlan, nodes: readonly VariableNode[]): VariableNode[] {
  if (!plan.fetches?.length && !plan.targets?.length) return [];
  const needed = new Set(neededOperations(findEndpoints(graph, plan)));
  return nodes.filter(({ operation }) => needed.has(operation));
}

export function variableOf({ operation, name, spec, trainable }: VariableNode, resources: ResourceStore): Variable {
  const [value] = operation.op!.compute([], Object.create(STATELESS, { resources: { value: resources } }));
  if (value instanceof Tensor) return Variable.fromHandle(value, spec, { name, trainable });
  // A reference variable has no handle of its own.
  const handle = new AnonymousHandle('variable', [spec], name);
  handle.resource = value;
  const shape = operation.output(0).shape;
  return Variable.fromHandle(handle.toTensor(), { dtype: spec.dtype, shape }, { name, trainable });
}
