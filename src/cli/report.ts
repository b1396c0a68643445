// What `millrace inspect` finds out about a model, without running any of it. It is also the form of `--json`.
import { isFloat } from '../core/dtype.js';
import { recordOf } from '../core/records.js';
import { multiplyDims, type TensorSpec } from '../core/shape.js';
import { isPlaceholder } from '../graph/control-flow.js';
import type { Graph } from '../graph/graph.js';
import { missingOpsOf, type MissingOps } from '../graph/missing-ops.js';
import type { Output } from '../graph/operation.js';
import { missingOps } from '../graph/prune.js';
import type { FoundModel, ModelKind } from '../model/find.js';
import { tracesOf } from '../model/functions.js';
import { readCheckpoint, readGraph, readMetaGraph } from '../model/load.js';
import { checkAssets, openVariables } from '../model/saved-model.js';
import { signatureLayouts } from '../model/signature-def.js';
import { planOf, specsOf } from '../model/signature.js';
import { readModelSource, type ModelSource } from '../model/source.js';
import { formatTrace, traceNamesOf } from '../model/traces.js';
import { variableNodesOf, variablesUsedBy, type VariableNode } from '../model/variables.js';
import { Sandbox } from '../platform/sandbox.js';
import { createMessage } from '../proto/codec.js';
import type { MetaGraphDef } from '../proto/generated/messages.js';
import { dtypeFromProto, shapeFromProto } from '../proto/tensor-proto.js';
import { looseEnds } from './open.js';

export type Specs = Readonly<Record<string, TensorSpec>>;

export interface Needs {
  /** Ops that Millrace lacks and every run needs. */
  readonly unsupported: readonly string[];
  /** Ops that Millrace lacks and only some branches or loops need. */
  readonly unsupportedInBranches: readonly string[];
}

export interface VariableReport extends TensorSpec {
  readonly name: string;
  readonly trainable?: boolean;
  /** Whether any signature uses it. */
  readonly used?: boolean;
}

export interface Report {
  readonly kind: ModelKind;
  readonly path: string;
  readonly tensorflowVersion?: string;
  readonly tags?: readonly string[];
  readonly tagSets?: readonly (readonly string[])[];
  readonly signatures: Readonly<Record<string, Needs & { readonly inputs: Specs; readonly outputs: Specs }>>;
  readonly functions?: Readonly<Record<string, Needs & { readonly traces: readonly string[] }>>;
  /** What restoring and initializing a SavedModel need. */
  readonly loading?: Needs;
  /** Of a graph: its placeholders, and the tensors that nothing reads. */
  readonly inputs?: Specs;
  readonly outputs?: Readonly<Record<string, TensorSpec | null>>;
  readonly variables: readonly VariableReport[];
  readonly parameters: number;
  readonly assets?: readonly string[];
  /** How many nodes each op has, those in functions included. */
  readonly ops: Readonly<Record<string, number>>;
  /** Ops that Millrace lacks: for a SavedModel, those that loading or a signature may need; otherwise all. */
  readonly unsupported: readonly string[];
}

const needsOf = ({ required, conditional }: MissingOps): Needs => ({
  unsupported: required,
  unsupportedInBranches: conditional,
});
const allOf = (needs: readonly Needs[]): string[] =>
  [
    ...new Set(needs.flatMap(({ unsupported, unsupportedInBranches }) => [...unsupported, ...unsupportedInBranches])),
  ].sort();
export const sizeOfSpec = ({ shape }: TensorSpec): number => Math.max(0, multiplyDims(shape));
const totalSize = (specs: readonly TensorSpec[]): number => specs.reduce((sum, spec) => sum + sizeOfSpec(spec), 0);
const variableReport = ({ name, spec, trainable }: VariableNode): VariableReport => ({ name, ...spec, trainable });

function opCounts({ operations, library }: Graph): Record<string, number> {
  const counts = new Map<string, number>();
  for (const nodes of [operations.map(({ def }) => def), ...library.definitions.map(({ nodeDef }) => nodeDef)]) {
    for (const { op } of nodes) if (!library.has(op)) counts.set(op, (counts.get(op) ?? 0) + 1);
  }
  return recordOf([...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1)));
}

/** A frozen graph's weights are its constants of more than one float. */
function constantWeights({ operations }: Graph): TensorSpec[] {
  return operations.flatMap(({ type, def }) => {
    const value = def.attr.value?.value;
    if (type !== 'Const' || value?.case !== 'tensor') return [];
    const spec = { dtype: dtypeFromProto(value.value.dtype), shape: shapeFromProto(value.value.tensorShape) };
    return isFloat(spec.dtype) && sizeOfSpec(spec) > 1 ? [spec] : [];
  });
}

function functionsOf(source: ModelSource): NonNullable<Report['functions']> {
  return recordOf(
    [...source.objectGraph.functions()].map(([path, object]) => {
      const calls = traceNamesOf(object).map((op) => createMessage('NodeDef', { op }));
      return [
        path,
        { traces: tracesOf(source, object).map(formatTrace), ...needsOf(missingOpsOf(source.graph.library, calls)) },
      ];
    }),
  );
}

function savedModelReport(found: FoundModel, tags: readonly string[] | undefined): Report {
  const source = readModelSource(found, tags);
  const { graph, metaGraph, assets, initOp, home, tagSets } = source;
  const files = new Sandbox({}, home);
  checkAssets(source, files);
  const checkpoint = openVariables(source, files);
  checkpoint?.close();

  const layouts = signatureLayouts(metaGraph);
  const signatures = recordOf(
    layouts.map((layout) => [
      layout.name,
      {
        inputs: specsOf(layout.inputs),
        outputs: specsOf(layout.outputs),
        ...needsOf(missingOps(graph, planOf(layout))),
      },
    ]),
  );
  const targets = [...(checkpoint ? [metaGraph.saverDef!.restoreOpName] : []), ...(initOp ? [initOp] : [])];
  const loading = needsOf(missingOps(graph, { targets }));
  const functions = functionsOf(source);
  const nodes = variableNodesOf(source);
  const used = new Set(layouts.flatMap((layout) => variablesUsedBy(graph, planOf(layout), nodes)));
  const weights = layouts.length ? [...used] : nodes;
  return {
    kind: found.kind,
    path: found.path,
    tensorflowVersion: metaGraph.metaInfoDef?.tensorflowVersion || undefined,
    tags: metaGraph.metaInfoDef?.tags ?? [],
    tagSets,
    signatures,
    functions,
    loading,
    variables: nodes.map((node) => ({ ...variableReport(node), used: used.has(node) })),
    parameters: totalSize(nodes.length ? weights.map(({ spec }) => spec) : constantWeights(graph)),
    assets: assets.map(({ path }) => path.slice(home.path.length + 1)),
    ops: opCounts(graph),
    unsupported: allOf([loading, ...Object.values(layouts.length ? signatures : functions)]),
  };
}

/** Null where the op is unknown. */
function specOf(output: Output): TensorSpec | null {
  const dtype = output.knownDType;
  return dtype ? { dtype, shape: output.shape } : null;
}

function graphReport({ kind, path }: FoundModel, graph: Graph, metaGraph?: MetaGraphDef): Report {
  const variables = variableNodesOf({ graph, metaGraph }).map(variableReport);
  const placeholders = graph.operations
    .filter(({ type }) => isPlaceholder(type))
    .map((operation) => operation.output(0));
  return {
    kind,
    path,
    tensorflowVersion: metaGraph?.metaInfoDef?.tensorflowVersion || undefined,
    signatures: {},
    inputs: recordOf(placeholders.map((output) => [output.name, specOf(output)!])),
    outputs: recordOf(looseEnds(graph).map((output) => [output.name, specOf(output)])),
    variables,
    parameters: totalSize(variables.length ? variables : constantWeights(graph)),
    ops: opCounts(graph),
    unsupported: allOf([
      needsOf(
        missingOpsOf(
          graph.library,
          graph.operations.map(({ def }) => def),
        ),
      ),
    ]),
  };
}

function checkpointReport(found: FoundModel): Report {
  const { kind, path } = found;
  const reader = readCheckpoint(found);
  reader.close();
  const variables = reader.keys().map((name) => ({ name, ...reader.spec(name) }));
  const parameters = totalSize(variables.filter(({ dtype }) => dtype !== 'string'));
  return { kind, path, signatures: {}, variables, parameters, ops: {}, unsupported: [] };
}

export function reportOn(found: FoundModel, tags?: readonly string[]): Report {
  switch (found.kind) {
    case 'SavedModel':
      return savedModelReport(found, tags);
    case 'GraphDef':
      return graphReport(found, readGraph(found));
    case 'MetaGraph': {
      const { graph, metaGraph } = readMetaGraph(found);
      return graphReport(found, graph, metaGraph);
    }
    case 'checkpoint':
      return checkpointReport(found);
  }
}
