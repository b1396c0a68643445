// A `tf.function` is saved as traces, one for each set of arguments that it was called with.
import { defaultDTypeOf, toTensor, type TensorLike } from '../core/literal.js';
import { isPlainObject } from '../core/records.js';
import { isCompatible, type TensorSpec } from '../core/shape.js';
import { dataLoss, StatusError } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { Variable } from '../eager/variable.js';
import type { FunctionSpec, SavedObject, SavedObjectGraph, StructuredValue } from '../proto/generated/messages.js';
import { formatStructure, pack, structureOf, type Structure } from './structure.js';

interface Parameter {
  /** Undefined for one of `*args`. */
  readonly name: string | undefined;
  readonly structure: Structure;
  readonly keywordOnly: boolean;
  /** What Python passes when the caller does not. */
  readonly fallback: Structure | undefined;
}

export interface Trace {
  /** The function in the graph's library. */
  readonly callee: string;
  readonly parameters: readonly Parameter[];
  readonly result: Structure;
  /** The objects that follow the arguments. */
  readonly captures: readonly number[];
}

export function traceNamesOf({ kind }: SavedObject): string[] {
  if (kind.case === 'bareConcreteFunction') return [kind.value.concreteFunctionName];
  return kind.case === 'function' ? kind.value.concreteFunctions : [];
}

const itemsOf = (structure: Structure | undefined): readonly Structure[] =>
  structure?.kind === 'list' ? structure.items : [];
const fieldsOf = (structure: Structure | undefined): ReadonlyMap<string, Structure> =>
  structure?.kind === 'record' ? structure.fields : new Map();

/** The names of the positional parameters, and the defaults by name. */
function declarationOf(spec: FunctionSpec | undefined): { names: string[]; defaults: Map<string, Structure> } {
  const members = spec?.fullargspec?.kind.case === 'namedTupleValue' ? spec.fullargspec.kind.value.values : [];
  const member = (name: string): StructuredValue | undefined => members.find(({ key }) => key === name)?.value;
  const names = itemsOf(structureOf(member('args'))).map((item) =>
    item.kind === 'constant' ? String(item.value) : '',
  );
  const positional = itemsOf(structureOf(member('defaults')));
  const defaults = positional.map((value, i) => [names[names.length - positional.length + i], value] as const);
  return {
    names: spec?.isMethod ? names.slice(1) : names,
    defaults: new Map([...defaults, ...fieldsOf(structureOf(member('kwonlydefaults')))]),
  };
}

export function traceOf(objectGraph: SavedObjectGraph, { kind }: SavedObject, callee: string): Trace {
  if (!Object.hasOwn(objectGraph.concreteFunctions, callee)) throw dataLoss(`the model lacks the trace '${callee}'`);
  const { canonicalizedInputSignature, outputSignature, boundInputs } = objectGraph.concreteFunctions[callee];
  const { names, defaults } = declarationOf(
    kind.case === 'function' || kind.case === 'bareConcreteFunction' ? kind.value.functionSpec : undefined,
  );
  const [positional, keywords] = itemsOf(structureOf(canonicalizedInputSignature));
  const parameter = (name: string | undefined, structure: Structure, keywordOnly: boolean): Parameter => ({
    name,
    structure,
    keywordOnly,
    fallback: name === undefined ? undefined : defaults.get(name),
  });
  return {
    callee,
    parameters: [
      ...itemsOf(positional).map((structure, i) => parameter(names[i], structure, false)),
      ...[...fieldsOf(keywords)].map(([name, structure]) => parameter(name, structure, true)),
    ],
    result: structureOf(outputSignature),
    captures: boundInputs,
  };
}

export function formatTrace({ parameters, result }: Trace): string {
  const text = ({ name, structure }: Parameter): string => (name ? `${name}: ` : '') + formatStructure(structure);
  const keywords = parameters.filter(({ keywordOnly }) => keywordOnly).map(text);
  const positional = parameters.filter(({ keywordOnly }) => !keywordOnly).map(text);
  return `(${[...positional, ...(keywords.length ? [`{ ${keywords.join(', ')} }`] : [])].join(', ')}) => ${formatStructure(result)}`;
}

function asTensor(spec: TensorSpec, given: unknown, convert: boolean): Tensor | undefined {
  const value = given instanceof Variable ? given.read() : given;
  if (!convert && defaultDTypeOf(value) !== spec.dtype) return undefined;
  try {
    const tensor = toTensor(value as TensorLike, spec.dtype);
    return isCompatible(spec.shape, tensor.shape) ? tensor : undefined;
  } catch (error) {
    if (error instanceof StatusError && error.code === 'INVALID_ARGUMENT') return undefined;
    throw error;
  }
}

/** Whether `value` fits; its tensors are added to `flat`. With `convert`, a literal may take any dtype that holds it. */
function fits(structure: Structure, value: unknown, convert: boolean, flat: Tensor[]): boolean {
  switch (structure.kind) {
    case 'tensor': {
      const tensor = asTensor(structure.spec, value, convert);
      if (tensor) flat.push(tensor);
      return tensor !== undefined;
    }
    case 'constant':
      if (Array.isArray(structure.value)) return Array.isArray(value) && value.join() === structure.value.join();
      return Object.is(value ?? null, structure.value);
    case 'list':
      return (
        Array.isArray(value) &&
        value.length === structure.items.length &&
        structure.items.every((item, i) => fits(item, value[i], convert, flat))
      );
    case 'record':
      return (
        isPlainObject(value) &&
        Object.keys(value).length === structure.fields.size &&
        [...structure.fields].every(
          ([key, field]) => Object.hasOwn(value, key) && fits(field, value[key], convert, flat),
        )
      );
  }
}

function bind(
  { parameters }: Trace,
  positional: readonly unknown[],
  keywords: Readonly<Record<string, unknown>>,
  convert: boolean,
): Tensor[] | undefined {
  const named = parameters.slice(positional.length).map(({ name }) => name);
  if (positional.length > parameters.filter(({ keywordOnly }) => !keywordOnly).length) return undefined;
  if (Object.keys(keywords).some((key) => !named.includes(key))) return undefined;
  const flat: Tensor[] = [];
  const allFit = parameters.every(({ name, structure, fallback }, i) => {
    const given = name !== undefined && Object.hasOwn(keywords, name) ? keywords[name] : positional[i];
    return fits(structure, given === undefined && fallback ? pack(fallback, []) : given, convert, flat);
  });
  return allFit ? flat : undefined;
}

/**
 * The first trace that takes `args` as they are, or else with their literals converted. An object at the end of
 * `args` may hold arguments by name.
 */
export function chooseTrace(
  traces: readonly Trace[],
  args: readonly unknown[],
): { trace: Trace; flat: Tensor[] } | undefined {
  const last = args.at(-1);
  for (const convert of [false, true]) {
    for (const trace of traces) {
      const flat =
        bind(trace, args, {}, convert) ??
        (isPlainObject(last) ? bind(trace, args.slice(0, -1), last, convert) : undefined);
      if (flat) return { trace, flat };
    }
  }
  return undefined;
}
