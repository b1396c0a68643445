// The fast path: finds the stretches of a body that can be compiled, and runs each as one cluster.
import type { Backend } from '../codegen/backend.js';
import { defaultBackend } from '../codegen/backends.js';
import type { FastLoops } from '../core/fast-loops.js';
import type { Tensor } from '../core/tensor.js';
import type { Body, BodyNode } from '../graph/body.js';
import { noteWeight } from '../kernel/weights.js';
import type { FunctionResolver, Optimizer } from '../runtime/body-call.js';
import { borrowingsOf } from './clusters/borrowings.js';
import { Cluster } from './clusters/cluster.js';
import { Eligibility, originsOf, type Origin } from './clusters/eligibility.js';
import { inlineCalls } from './clusters/inline.js';
import { partition } from './clusters/partition.js';
import { PlainReason } from './clusters/plain-reasons.js';
import { withoutReferences } from './clusters/references.js';
import { withoutRepeats } from './clusters/repeats.js';
import type { Compilation } from './clusters/specialize.js';
import { streamline } from './clusters/streamline.js';
import { fastLoopsOf } from './fast-loops/index.js';
import { longLoopRewriter } from './long-loops/index.js';
import { ConstantCache } from './primitives/constants.js';
import { Workspace } from './program/workspace.js';
import { withPadding } from './shares/index.js';
import { withStepLog } from './step-log.js';

/** Each refusal splits a cluster again. From this depth on, a refused op takes all of its type along; then all ops. */
const DEPTH_OF_BROAD_REFUSALS = 4;
const MAX_DEPTH = 12;

/** A backstop for sessions that are never closed. */
const abandoned = new FinalizationRegistry((workspace: Workspace) => workspace.close());

class Compiler implements Optimizer {
  readonly loops: FastLoops | undefined;
  readonly #compilation: Compilation<Workspace>;
  readonly #eligibility: Eligibility;
  readonly #withLaps: (body: Body) => Body;

  constructor(backend: Backend, resolve: FunctionResolver) {
    this.#compilation = { workspace: new Workspace(backend), constants: new ConstantCache(), resolve };
    this.loops = fastLoopsOf(this.#compilation.workspace);
    this.#eligibility = new Eligibility(resolve);
    this.#withLaps = longLoopRewriter(resolve, ({ body, errands }) =>
      this.#partition({ ...this.#compilation, takesWeights: true }, body, [], (node) => errands.has(node), 0),
    );
    abandoned.register(this, this.#compilation.workspace);
  }

  optimize(body: Body, isGraph: boolean): Body {
    const inlined = withoutRepeats(inlineCalls(withoutReferences(body), this.#compilation.resolve));
    for (const { op } of inlined.nodes) if (op.type === 'Const') noteWeight(op.attrs.value as Tensor);
    const compilation = { ...this.#compilation, takesWeights: !isGraph };
    return this.#partition(compilation, inlined, [], () => false, 0);
  }

  #partition(
    compilation: Compilation,
    body: Body,
    origins: readonly Origin[],
    isExcluded: (node: BodyNode) => boolean,
    depth: number,
  ): Body {
    if (depth > MAX_DEPTH) return body;
    const originOf = originsOf(body, origins);
    const excludedTypes = new Set(
      depth >= DEPTH_OF_BROAD_REFUSALS ? body.nodes.filter(isExcluded).map(({ op }) => op.type) : [],
    );
    const partitioned = partition(body, {
      originOf,
      borrowingsOf,
      isEligible: (node) =>
        !isExcluded(node) && !excludedTypes.has(node.op.type) && this.#eligibility.allows(node, originOf),
      whyPlain: (node) =>
        (isExcluded(node) && node.whyPlain) ||
        (excludedTypes.has(node.op.type) ? PlainReason.likeRefused : this.#eligibility.explain(node, originOf)),
      compile: (part, partOrigins, extracted) => {
        const cluster = new Cluster(compilation, part, partOrigins, (excluded) =>
          this.#partition(compilation, part, partOrigins, excluded, depth + 1),
        );
        const run = withPadding(compilation, part, partOrigins, extracted, cluster.run.bind(cluster));
        return withStepLog(run, this.#compilation.workspace.backend);
      },
    });
    return this.#withLaps(streamline(partitioned));
  }

  close(): void {
    this.#compilation.workspace.close();
  }
}

/** The optimizer of one session; undefined on the plain back end. */
export function createOptimizer(resolve: FunctionResolver, backend = defaultBackend()): Optimizer | undefined {
  return backend && new Compiler(backend, resolve);
}
