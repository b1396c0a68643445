// The op that differentiates a function while a graph runs.
import { Replayer } from '../autodiff/replay.js';
import { keyOf, typeOf } from '../autodiff/symbolic.js';
import { Trace } from '../autodiff/trace.js';
import { implementOp } from '../kernel/registry.js';
import type { FunctionAttr } from '../proto/op-def.js';
import type { Execution } from '../runtime/execution.js';

implementOp('SymbolicGradient', {
  shape: ({ inputs, outputTypes }) =>
    outputTypes.map((_, i) => (inputs[i]?.dtype === 'resource' ? null : (inputs[i]?.shape ?? null))),
  *routine(context, args) {
    const { program } = context.environment as Execution;
    const traced = context.state(() => new Map<string, FunctionAttr>());
    // Traced for any sizes, so that a session keeps one function for each set of ranks.
    const types = args.map(typeOf).map((type) => ({ ...type, shape: type.shape!.map(() => -1) }));
    const key = keyOf(types);
    if (!traced.has(key)) {
      const trace = new Trace(types).run((given) => new Replayer(program.library).call(context.op, given));
      traced.set(key, program.addDerived(trace.toFunction('gradient')));
    }
    return yield { callee: traced.get(key)!, args };
  },
});
