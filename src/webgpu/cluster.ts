// A stretch of a graph that runs on the GPU, and brings home what the rest of the graph reads on the host.
import { Cluster, type Splitter } from '../compiler/clusters/cluster.js';
import type { Origin } from '../compiler/clusters/eligibility.js';
import { clusterNode } from '../compiler/clusters/rebuild.js';
import type { Compilation } from '../compiler/clusters/specialize.js';
import { failedPrecondition, locate } from '../core/status.js';
import { isTask, type Task } from '../core/task.js';
import type { Tensor } from '../core/tensor.js';
import { dtypeOfEdge, type Body, type BodyNode, type Edge } from '../graph/body.js';
import type { Environment } from '../kernel/context.js';
import type { ClusterOutcome, StepObserver } from '../runtime/body-call.js';
import { isInHostMemory } from '../runtime/devices/device.js';
import type { CheckListener } from './program.js';
import { verdictOf } from './queue.js';

/** Where a tensor is wanted, from the least demanding place to the most. */
export enum Destination {
  Device,
  /** The result of a graph: a synchronous run leaves it on the device. */
  HostIfAsync,
  Host,
}

const outputsOf = (node: BodyNode): Edge[] => node.op.outputs.map((_, index) => ({ node, index }));

/** A body that downloads its arguments, and then runs `body` on them. */
function afterDownloads(body: Body): Body {
  const { name, parameters } = body;
  const args = parameters.flatMap(outputsOf);
  const [takes, gives] = [args, body.results].map((edges) => edges.map(dtypeOfEdge));
  const download = clusterNode(name, takes, takes, (inputs) => () => Promise.all(inputs.map((x) => x.toHost())));
  const call = clusterNode(name, takes, gives, () => body);
  download.inputs.push(...args);
  call.inputs.push(...outputsOf(download));
  return { name, parameters, nodes: [download, call], results: outputsOf(call) };
}

export class GpuCluster {
  /** For each output. */
  readonly destinations: Destination[];
  readonly #cluster: Cluster;
  readonly #fallbacks = new WeakMap<Body, Body>();
  /** Set by the program that has just been queued, if it checks indices or assertions. */
  #passed: Promise<boolean> | undefined;

  constructor(
    compilationFor: (onCheck: CheckListener) => Compilation,
    private readonly body: Body,
    readonly origins: readonly Origin[],
    split: Splitter,
  ) {
    this.destinations = body.results.map(() => Destination.Device);
    const compilation = compilationFor((passed) => void verdictOf((this.#passed = passed)));
    this.#cluster = new Cluster(compilation, body, origins, split);
  }

  *run(inputs: readonly Tensor[], environment: Environment, observe?: StepObserver): Task<ClusterOutcome> {
    const answer = this.#cluster.run(inputs, environment, observe);
    const outcome = isTask(answer) ? yield* answer : answer;
    const passed = this.#passed;
    this.#passed = undefined;
    if ('nodes' in outcome) return this.#onHost(outcome, inputs);

    const least = environment.canWait ? Destination.HostIfAsync : Destination.Host;
    const comesHome = outcome.map((output, i) => this.destinations[i] >= least && !isInHostMemory(output));
    if (!passed && !comesHome.includes(true)) return outcome;
    const subject = `${passed ? 'the check of the indices and assertions before' : 'the output of'} node '${this.body.name}'`;
    if (!environment.canWait)
      throw failedPrecondition(`${subject} must come from the GPU, which only runAsync can wait for`);
    // The downloads are queued in this same turn, and so are part of the same submission as the work.
    const arrival = Promise.all([passed, ...outcome.map((output, i) => (comesHome[i] ? output.toHost() : output))]);
    let settled: PromiseSettledResult<Awaited<typeof arrival>> | undefined;
    yield Promise.allSettled([arrival]).then(([result]) => (settled = result));
    if (settled!.status === 'rejected') throw locate(settled!.reason, `node '${this.body.name}'`);
    const [isValid, ...outputs] = settled!.value;
    // The plain kernels say what is wrong, in TensorFlow's words.
    return isValid === false ? this.#onHost(this.body, inputs) : outputs;
  }

  #onHost(body: Body, inputs: readonly Tensor[]): Body {
    if (inputs.every(isInHostMemory)) return body;
    if (!this.#fallbacks.has(body)) this.#fallbacks.set(body, afterDownloads(body));
    return this.#fallbacks.get(body)!;
  }
}
