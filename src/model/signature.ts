import { toTensor, type TensorLike } from '../core/literal.js';
import { isPlainObject, ownValue, recordOf } from '../core/records.js';
import { formatSpec, isCompatible, type TensorSpec } from '../core/shape.js';
import { invalidArgument, messageOf, StatusError } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { isObserved } from '../eager/graph-call.js';
import { Variable } from '../eager/variable.js';
import { staticShape } from '../kernel/builder.js';
import type { FeatureTypes } from '../formats/example-object.js';
import type { Callable } from '../session/callable.js';
import type { AsyncRunOptions, RunOptions } from '../session/options.js';
import type { Session } from '../session/session.js';
import { findExampleParsing, type ExampleParsing } from './features.js';
import { DifferentiableModel, type ObservedCall } from './differentiable.js';
import type { SignatureLayout, SignaturePort } from './signature-def.js';

export type SignatureInputs = Record<string, TensorLike | Variable>;
export type SignatureOutputs = Record<string, Tensor>;

type Arguments<Inputs, Options> =
  Record<never, never> extends Inputs ? [inputs?: Inputs, options?: Options] : [inputs: Inputs, options?: Options];
type SpecsOf<T> = { readonly [K in keyof T]-?: TensorSpec };

/** One way to call a model: named tensors or literals in, named tensors out. */
export interface Signature<Inputs = SignatureInputs, Outputs = SignatureOutputs> {
  (...args: Arguments<Inputs, RunOptions>): Outputs;
  /** Leaves the event loop free, and may overlap other runs. */
  runAsync(...args: Arguments<Inputs, AsyncRunOptions>): Promise<Outputs>;
  readonly inputs: SpecsOf<Inputs>;
  readonly outputs: SpecsOf<Outputs>;
  /** The variables that it uses. */
  readonly variables: readonly Variable[];
  /** The features that it parses from `tf.Example`s, for `encodeExample`. Empty if it parses none. */
  readonly features: FeatureTypes;
  /**
   * The inputs that take serialized examples.
   * @internal
   */
  readonly exampleInputs: readonly string[];
}

export interface SignaturePlan {
  readonly feeds: string[];
  readonly fetches: string[];
  readonly targets: readonly string[];
}

/** An output that is one of the inputs is not fetched. */
export function planOf({ inputs, outputs, targets }: SignatureLayout): SignaturePlan {
  const feeds = inputs.map(({ tensor }) => tensor);
  return { feeds, fetches: outputs.map(({ tensor }) => tensor).filter((tensor) => !feeds.includes(tensor)), targets };
}

export function specsOf(ports: readonly SignaturePort[]): Record<string, TensorSpec> {
  const specs = recordOf(
    ports.map(({ key, spec }) => [
      key,
      Object.freeze({ ...spec, shape: spec.shape && Object.freeze([...spec.shape]) }),
    ]),
  );
  for (const { key, alias } of ports)
    if (alias && !(alias in specs)) Object.defineProperty(specs, alias, { value: specs[key] });
  return Object.freeze(specs);
}

function refusal({ name, inputs }: SignatureLayout, problem: string): StatusError {
  const expected = inputs.map(({ key, spec }) => `${key}: ${formatSpec(spec)}`).join(', ');
  const subject = name ? `signature '${name}'` : 'this run';
  return invalidArgument(`${problem}; ${subject} takes ${expected ? `{ ${expected} }` : 'no inputs'}`);
}

function checkNames(layout: SignatureLayout, given: object): void {
  if (!isPlainObject(given) && (Symbol.iterator in given || given instanceof Tensor))
    throw refusal(layout, 'the inputs must be given by name, in an object');
  for (const name of Object.keys(given)) {
    const port = layout.inputs.find(({ key, alias }) => name === key || name === alias);
    if (!port) throw refusal(layout, `there is no input '${name}'`);
    if (name !== port.key && Object.hasOwn(given, port.key))
      throw refusal(layout, `'${name}' and '${port.key}' are the same input`);
  }
}

/** All that is not simply a tensor of the right dtype under its own name. */
function convertInput(
  layout: SignatureLayout,
  { key, alias, spec, fallback }: SignaturePort,
  given: SignatureInputs,
): Tensor {
  if (!Object.hasOwn(given, key)) checkNames(layout, given);
  const value = ownValue(given, key) ?? (alias === undefined ? undefined : ownValue(given, alias)) ?? fallback;
  if (value === undefined) throw refusal(layout, `input '${key}' is missing`);
  try {
    return toTensor(value instanceof Variable ? value.read() : value, spec.dtype);
  } catch (error) {
    throw error instanceof StatusError && error.code === 'INVALID_ARGUMENT'
      ? refusal(layout, `input '${key}': ${messageOf(error)}`)
      : error;
  }
}

/** The tensors to feed, in the order of the layout's inputs. */
function feedsOf(layout: SignatureLayout, given: SignatureInputs = {}): Tensor[] {
  if (typeof given !== 'object' || given === null)
    throw refusal(layout, 'the inputs must be given by name, in an object');
  const { inputs } = layout;
  if (Object.keys(given).length !== inputs.length) checkNames(layout, given);
  const feeds = new Array<Tensor>(inputs.length);
  for (let i = 0; i < inputs.length; i++) {
    const { key, spec } = inputs[i];
    const value = given[key];
    const tensor =
      value instanceof Tensor && value.dtype === spec.dtype ? value : convertInput(layout, inputs[i], given);
    if (!isCompatible(spec.shape, staticShape(tensor))) {
      const hint = spec.shape && isCompatible(spec.shape, [1, ...tensor.shape]) ? ', without a batch dimension' : '';
      throw refusal(layout, `input '${key}' is ${formatSpec(tensor)}${hint}`);
    }
    feeds[i] = tensor;
  }
  return feeds;
}

/** What a signature runs. Feeds and results are in the order of its layout. */
export interface SignatureRunner {
  run(feeds: readonly Tensor[], options?: RunOptions): readonly Tensor[];
  runAsync(feeds: readonly Tensor[], options?: AsyncRunOptions): Promise<readonly Tensor[]>;
  variables(): Variable[];
  exampleParsing(): ExampleParsing;
}

export function signatureOf(layout: SignatureLayout, runner: SignatureRunner): Signature {
  const keys = layout.outputs.map(({ key }) => key);
  let variables: readonly Variable[] | undefined;
  let parsing: ExampleParsing | undefined;
  const parsed = (): ExampleParsing => (parsing ??= runner.exampleParsing());

  function named(results: readonly Tensor[]): SignatureOutputs {
    // V8 would make a hash table of `Object.create(null)`, which is slower to read.
    const outputs = Object.setPrototypeOf({}, null) as SignatureOutputs;
    for (let i = 0; i < keys.length; i++) outputs[keys[i]] = results[i];
    return outputs;
  }

  function signature(inputs?: SignatureInputs, options?: RunOptions): SignatureOutputs {
    return named(runner.run(feedsOf(layout, inputs), options));
  }

  async function runAsync(inputs?: SignatureInputs, options?: AsyncRunOptions): Promise<SignatureOutputs> {
    return named(await runner.runAsync(feedsOf(layout, inputs), options));
  }

  return Object.defineProperties(signature, {
    name: { value: layout.name },
    runAsync: { value: runAsync },
    inputs: { value: specsOf(layout.inputs), enumerable: true },
    outputs: { value: specsOf(layout.outputs), enumerable: true },
    variables: { get: () => (variables ??= Object.freeze(runner.variables())) },
    features: { get: () => parsed().features },
    exampleInputs: { get: () => parsed().inputs },
  }) as Signature;
}

export function createSignature(
  session: Session,
  layout: SignatureLayout,
  variablesOf: (plan: SignaturePlan) => Variable[],
  model = new DifferentiableModel(session, () => undefined),
): Signature {
  const plan = planOf(layout);
  // Each output is a fetch or, where negative, the complement of a feed's index.
  const sources = layout.outputs.map(({ tensor }) =>
    plan.feeds.includes(tensor) ? ~plan.feeds.indexOf(tensor) : plan.fetches.indexOf(tensor),
  );
  const resultsOf = (feeds: readonly Tensor[], fetched: readonly Tensor[]): Tensor[] =>
    sources.map((source) => (source < 0 ? feeds[~source] : fetched[source]));
  const isTrivial = !plan.fetches.length && !plan.targets.length;
  // Planned on first use, so that a signature that needs an op which we lack spoils only its own calls.
  let planned: Callable | undefined;
  let observed: ObservedCall | undefined;
  const callable = (): Callable => (planned ??= session.makeCallable(plan));

  function fetch(feeds: readonly Tensor[], options?: RunOptions): Tensor[] {
    if (!isObserved()) return callable().run(feeds, options);
    return (observed ??= model.callOf(plan))(feeds, options, () => callable().run(feeds, options));
  }

  return signatureOf(layout, {
    run: (feeds, options) => resultsOf(feeds, isTrivial ? [] : fetch(feeds, options)),
    runAsync: async (feeds, options) => resultsOf(feeds, isTrivial ? [] : await callable().runAsync(feeds, options)),
    variables: () => variablesOf(plan),
    exampleParsing: () => findExampleParsing(session.graph, layout.inputs, plan),
  });
}
