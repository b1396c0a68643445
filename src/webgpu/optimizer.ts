// Decides which nodes of a session's graphs run on the GPU, and which of their outputs come home.
import { Eligibility, Origin, originsOf } from '../compiler/clusters/eligibility.js';
import { inlineCalls } from '../compiler/clusters/inline.js';
import { partition } from '../compiler/clusters/partition.js';
import type { Compilation } from '../compiler/clusters/specialize.js';
import { findLowering } from '../compiler/lowering/lowering.js';
import { ConstantCache } from '../compiler/primitives/constants.js';
import { unimplemented } from '../core/status.js';
import type { Body, BodyNode, Edge } from '../graph/body.js';
import type { BoundOp } from '../kernel/bound-op.js';
import { isClusterNode, type ClusterNode, type DeviceOptimizer, type FunctionResolver } from '../runtime/body-call.js';
import { waitFirst } from '../runtime/devices/offload.js';
import { acceleratorOf } from './accelerator.js';
import { Destination, GpuCluster } from './cluster.js';
import type { CheckListener } from './program.js';
import type { Gpu } from './storage.js';
import { Weights } from './weights.js';

/** Each refusal splits a cluster again. Past this depth, what is left runs on the CPU. */
const MAX_DEPTH = 24;

export const hasNoShader = (op: BoundOp): boolean =>
  !!findLowering(op)?.needsHost || op.outputs.some(({ dtype }) => dtype === 'int64');

/** Variables live on the host, where an update is one step that no other run can come between. */
const writesVariable = ({ op }: BodyNode): boolean =>
  op.inputs.some(({ dtype }) => dtype === 'resource') && !op.outputs.length && op.type !== 'Assert';

const mayHaveEffects = (node: BodyNode): boolean =>
  !!node.op.def.stateful && !isClusterNode(node) && !/^(VarHandleOp|ReadVariableOp)$/.test(node.op.type);

export class GpuOptimizer implements DeviceOptimizer {
  readonly #weights: Weights;
  readonly #constants = new ConstantCache();
  readonly #eligibility: Eligibility;
  readonly #clusters = new WeakMap<ClusterNode['run'], GpuCluster>();

  constructor(
    private readonly gpu: Gpu,
    private readonly resolve: FunctionResolver,
    private readonly isWanted: (node: BodyNode) => boolean,
  ) {
    this.#weights = new Weights(gpu.queue);
    this.#eligibility = new Eligibility((callee) => {
      const body = resolve(callee);
      if (body.nodes.some((node) => writesVariable(node) || findLowering(node.op)?.needsHost))
        throw unimplemented('the function needs the host');
      return body;
    });
  }

  optimize(body: Body, keepsResults: boolean): Body {
    const destinations = body.results.map(() => (keepsResults ? Destination.HostIfAsync : Destination.Host));
    const optimized = this.#partition(inlineCalls(body, this.resolve), [], () => false, destinations, 0);
    const { nodes, parameters } = optimized;
    const waited = nodes.find((node) => this.#clusterOf(node)?.destinations.includes(Destination.Host));
    if (!waited || !nodes.some(mayHaveEffects)) return optimized;
    return { ...optimized, nodes: [waitFirst(nodes, parameters, waited.name), ...nodes] };
  }

  #clusterOf(node: BodyNode): GpuCluster | undefined {
    return isClusterNode(node) ? this.#clusters.get(node.run) : undefined;
  }

  readonly #compilationFor = (onCheck: CheckListener): Compilation => ({
    workspace: acceleratorOf(this.gpu, this.#weights, onCheck),
    constants: this.#constants,
    resolve: this.resolve,
  });

  #partition(
    body: Body,
    origins: readonly Origin[],
    isExcluded: (node: BodyNode) => boolean,
    destinations: readonly Destination[],
    depth: number,
  ): Body {
    if (depth > MAX_DEPTH) return body;
    const originOf = originsOf(body, origins);
    const isLacking = (node: BodyNode): boolean =>
      writesVariable(node) || (hasNoShader(node.op) && originOf(node) === Origin.Data);
    const partitioned = partition(body, {
      originOf,
      isEligible: (node) =>
        this.isWanted(node) && !isExcluded(node) && !isLacking(node) && this.#eligibility.allows(node, originOf),
      whyPlain: (node) => node.whyPlain ?? this.#eligibility.explain(node, originOf),
      compile: (part, partOrigins) => {
        const cluster: GpuCluster = new GpuCluster(this.#compilationFor, part, partOrigins, (excluded) =>
          this.#partition(part, partOrigins, excluded, cluster.destinations, depth + 1),
        );
        const run = cluster.run.bind(cluster);
        this.#clusters.set(run, cluster);
        return run;
      },
    });
    this.#route(partitioned, destinations);
    return partitioned;
  }

  /** Only data stays on the GPU between clusters: sizes and constants are read while the next one is compiled. */
  #route({ nodes, results }: Body, destinations: readonly Destination[]): void {
    const send = ({ node, index }: Edge, destination: Destination): void => {
      const wanted = this.#clusterOf(node)?.destinations;
      if (wanted) wanted[index] = Math.max(wanted[index], destination);
    };
    for (const node of nodes) {
      const origins = this.#clusterOf(node)?.origins;
      node.inputs.forEach((edge, i) =>
        send(edge, origins?.[i] === Origin.Data ? Destination.Device : Destination.Host),
      );
    }
    results.forEach((edge, i) => send(edge, destinations[i]));
  }

  close(): void {
    this.#weights.close();
  }
}
