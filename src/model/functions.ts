// Calls the functions of a SavedModel's Python objects, in the session that its signatures use.
import { defaultDTypeOf } from '../core/literal.js';
import { recordOf } from '../core/records.js';
import { formatSpec } from '../core/shape.js';
import { invalidArgument, StatusError, unimplemented } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import { fromStrings } from '../core/values.js';
import { Variable } from '../eager/variable.js';
import { Output } from '../graph/operation.js';
import type { SavedObject } from '../proto/generated/messages.js';
import type { DifferentiableModel } from './differentiable.js';
import type { ModelSource } from './source.js';
import { pack } from './structure.js';
import { chooseTrace, formatTrace, traceNamesOf, traceOf, type Trace } from './traces.js';

/**
 * A `tf.function`. Tensors or literals go where Python had tensors, arrays where it had lists and tuples, and
 * objects where it had dicts. An object at the end may hold arguments by name.
 */
export type ModelFunction = <Result = Tensor>(...args: unknown[]) => Result;

/** The traces of a function, but for those that pass values which have no JavaScript form. */
export function tracesOf({ metaGraph }: ModelSource, object: SavedObject): Trace[] {
  return traceNamesOf(object).flatMap((name) => {
    try {
      return [traceOf(metaGraph.objectGraphDef!, object, name)];
    } catch (error) {
      if (error instanceof StatusError && error.code === 'UNIMPLEMENTED') return [];
      throw error;
    }
  });
}

function describeArgument(value: unknown): string {
  if (value instanceof Tensor || value instanceof Variable) return formatSpec(value);
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return `an array of ${defaultDTypeOf(value)}`;
  if (typeof value === 'object' && value) return `{ ${Object.keys(value).join(', ')} }`;
  return typeof value === 'string' ? JSON.stringify(value) : String(value);
}

/** The variables, tables, constants and asset paths that a trace takes after its arguments. */
function capturesOf(
  { objectGraph, assets }: ModelSource,
  model: DifferentiableModel,
  { callee, captures }: Trace,
): Tensor[] {
  const sources = captures.map((id) => {
    const kind = objectGraph.objects[id]?.kind;
    const asset = kind?.case === 'asset' ? assets[kind.value.assetFileDefIndex] : undefined;
    const source = asset ? fromStrings([], [asset.path]) : objectGraph.outputOf(id);
    if (!source)
      throw unimplemented(`function '${callee}' captures an object (${kind?.case}) that is not in the graph`);
    return source;
  });
  const fetches = sources.filter((source) => source instanceof Output);
  const fetched = model.fetch(fetches);
  let next = 0;
  return sources.map((source) => (source instanceof Output ? fetched[next++] : source));
}

export function createFunctions(source: ModelSource, model: DifferentiableModel): Record<string, ModelFunction> {
  const captured = new Map<string, Tensor[]>();
  const create = (path: string, object: SavedObject): ModelFunction => {
    let traces: Trace[] | undefined;
    return <Result>(...args: unknown[]) => {
      traces ??= tracesOf(source, object);
      if (!traces.length)
        throw unimplemented(`function '${path}' takes or gives Python objects that have no JavaScript form`);
      const chosen = chooseTrace(traces, args);
      if (!chosen) {
        const given = args.map(describeArgument).join(', ');
        throw invalidArgument(
          `function '${path}' was not saved for (${given}), only for ${traces.map(formatTrace).join(' and ')}`,
        );
      }
      const { trace, flat } = chosen;
      if (!captured.has(trace.callee)) captured.set(trace.callee, capturesOf(source, model, trace));
      return pack(trace.result, [...model.callFunction(trace.callee, flat, captured.get(trace.callee)!)]) as Result;
    };
  };
  return Object.freeze(
    recordOf([...source.objectGraph.functions()].map(([path, object]) => [path, create(path, object)])),
  );
}
