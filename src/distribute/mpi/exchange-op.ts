// The op that carries a group's calls. It is stateful and has no lowering, so in a traced step it runs once, in program
// order, between two compiled clusters, either of which may start again without it.
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { applyOp } from '../../eager/dispatch.js';
import { parseOpDef } from '../../kernel/op-spec.js';
import { registerUserOp } from '../../kernel/registry.js';

const TYPE = 'MpiExchange';

/** Gives tensors of the dtypes and shapes that it takes. */
export type Exchange = (inputs: readonly Tensor[], argument: string) => Tensor[];

const exchanges: Exchange[] = [];

function register(): void {
  registerUserOp(
    parseOpDef(TYPE, {
      inputs: ['inputs: T'],
      outputs: ['outputs: T'],
      attrs: ['T: list(type)', 'exchange: int', 'argument: string'],
      stateful: true,
    }),
    {
      shape: ({ inputs }) => inputs.map(({ shape }) => shape),
      kernel({ attrs }, inputs) {
        const exchange = exchanges[Number(attrs.exchange)];
        if (!exchange) throw invalidArgument('this node belongs to a group of another process');
        return exchange(inputs, attrs.argument as string);
      },
      isUserDefined: true,
    },
  );
}

/** `exchange` as an op: it runs at once, or on each call of the function that is being traced. */
export function asOp(exchange: Exchange): Exchange {
  if (!exchanges.length) register();
  const index = exchanges.push(exchange) - 1;
  return (inputs, argument) => applyOp(TYPE, inputs, { exchange: index, argument });
}
