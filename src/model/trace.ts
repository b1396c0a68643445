// Turns a function of tensors into a signature.
import { activeRecordings } from '../autodiff/recording.js';
import { substitutesOf } from '../autodiff/linearization.js';
import { outputOf } from '../autodiff/symbolic.js';
import { Trace } from '../autodiff/trace.js';
import { isDType, type DType } from '../core/dtype.js';
import { isPlainObject, recordOf } from '../core/records.js';
import type { TensorSpec } from '../core/shape.js';
import { invalidArgument, locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import type { Input } from '../eager/execute.js';
import { GraphCall, isObserved } from '../eager/graph-call.js';
import { tensorOf, variableOfHandle, type Variable } from '../eager/variable.js';
import type { GraphFunction } from '../graph/to-function.js';
import { checkedShape } from '../kernel/attrs.js';
import { staticShape } from '../kernel/builder.js';
import type { RunOptions } from '../session/options.js';
import { findExampleParsing } from './features.js';
import { compileWith, FunctionSession } from './function-session.js';
import type { SignaturePort } from './signature-def.js';
import { signatureOf, type Signature, type SignatureRunner } from './signature.js';

type Specs = Readonly<Record<string, TensorSpec>>;
type TensorsOf<S extends Specs> = { [K in keyof S]: Tensor<S[K]['dtype']> };
type InputsOf<S extends Specs> = { [K in keyof S]: Input };
type OutputsOf<R> = R extends object
  ? { [K in keyof R]: Tensor<R[K] extends { readonly dtype: infer D extends DType } ? D : DType> }
  : Record<string, never>;

/** What a traced signature is made of. */
export interface TracedParts {
  /** It takes the signature's inputs in their order and then `captures`, and gives the outputs in their order. */
  readonly definition: GraphFunction;
  /** Handles of variables and tables, and variants. `variableOfHandle` gives the variables. */
  readonly captures: readonly Tensor[];
  readonly trace: Trace;
}

const parts = new WeakMap<object, TracedParts>();

/** Undefined for a signature that `trace` did not make. */
export const tracedPartsOf = (signature: object): TracedParts | undefined => parts.get(signature);

function inputPort(key: string, spec: TensorSpec): SignaturePort {
  try {
    if (!isDType(spec?.dtype)) throw invalidArgument("it must be like { dtype: 'float32', shape: [-1, 3] }");
    const given = spec instanceof Tensor ? staticShape(spec) : spec.shape;
    const shape = checkedShape(given);
    return { key, tensor: key, spec: { dtype: spec.dtype, shape } };
  } catch (error) {
    throw locate(error, `trace: input '${key}'`);
  }
}

function namedResults(results: unknown): [string, Tensor][] {
  if (results === undefined) return [];
  if (!isPlainObject(results)) {
    const problem = results instanceof Promise ? 'cannot be async' : 'must give its tensors by name, as in { loss }';
    throw invalidArgument(`trace: the function ${problem}`);
  }
  return Object.entries(results).map(([key, result]) => {
    try {
      return [key, tensorOf(result as Input)];
    } catch (error) {
      throw locate(error, `trace: output '${key}'`);
    }
  });
}

function runnerOf(
  { definition, captures, trace: traced }: TracedParts,
  inputs: readonly SignaturePort[],
): SignatureRunner {
  const session = new FunctionSession(definition);
  const calls = new Map<string, GraphCall<RunOptions>>();
  const constants = [...traced.constants.keys()];
  const count = traced.parameters.length;
  return {
    run(feeds, options) {
      const run = (): Tensor[] => session.run([...feeds, ...captures], options);
      if (!isObserved()) return run();
      // A tensor that the function closed over is an argument too, if a tape watches it.
      const isWatched = constants.map((constant) => activeRecordings().some((tape) => tape.tracks(constant)));
      const outside = [...captures, ...constants.filter((_, i) => isWatched[i])];
      const key = isWatched.map(Number).join('');
      if (!calls.has(key)) {
        const callee = (args: readonly Tensor[]): Tensor[] =>
          traced.replay(args, substitutesOf(outside, args.slice(count)));
        calls.set(key, new GraphCall(callee, compileWith()));
      }
      return calls.get(key)!.call([...feeds, ...outside], options, run);
    },
    runAsync: (feeds, options) => session.runAsync([...feeds, ...captures], options),
    variables: () => captures.flatMap((handle): Variable | [] => variableOfHandle(handle) ?? []),
    exampleParsing() {
      const namesOf = (tensors: readonly Tensor[]): string[] =>
        tensors.flatMap((tensor) => outputOf(tensor)?.name ?? []);
      const feeds = namesOf(traced.parameters);
      const ports = inputs.map((port, i) => ({ ...port, tensor: feeds[i] }));
      return findExampleParsing(traced.graph, ports, { feeds, fetches: namesOf(traced.results) });
    },
  };
}

/**
 * Runs `build` once, on tensors that have shapes but no values, and gives a signature that runs the ops that it called
 * as one compiled graph. Variables are read and updated on each call, in the order in which `build` did so.
 */
export function trace<const S extends Specs, R extends Readonly<Record<string, Input>> | void>(
  specs: S,
  build: (inputs: TensorsOf<S>) => R,
): Signature<InputsOf<S>, OutputsOf<R>> {
  if (!isPlainObject(specs) || typeof build !== 'function')
    throw invalidArgument('trace takes an object of { dtype, shape } by name, and a function');
  const inputs = Object.entries(specs).map(([key, spec]) => inputPort(key, spec));
  let results: [string, Tensor][] = [];
  const traced = new Trace(
    inputs.map(({ spec }) => spec),
    { isStrict: true },
  ).run((parameters) => {
    results = namedResults(build(recordOf(inputs.map(({ key }, i) => [key, parameters[i]])) as TensorsOf<S>));
    return results.map(([, tensor]) => tensor);
  });
  const outputs = results.map(([key, tensor]) => ({
    key,
    tensor: key,
    spec: { dtype: tensor.dtype, shape: staticShape(tensor) },
  }));
  const made = { definition: traced.toFunction('traced'), captures: [...traced.captures.keys()], trace: traced };
  const signature = signatureOf({ name: 'traced', inputs, outputs, targets: [] }, runnerOf(made, inputs));
  parts.set(signature, made);
  return signature as unknown as Signature<InputsOf<S>, OutputsOf<R>>;
}
