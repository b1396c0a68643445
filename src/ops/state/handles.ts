// Older ops name a resource by two strings, its container and its name, where newer ones pass a handle.
import { formatShape } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { Tensor } from '../../core/tensor.js';
import { decodeText } from '../../core/text.js';
import { fromStrings, stringsOf } from '../../core/values.js';
import type { KernelContext } from '../../kernel/context.js';
import type { Value } from '../../kernel/definition.js';
import { AnonymousHandle, type ResourceHandle, type ResourceKind } from '../../kernel/resources.js';
import { VariableCell } from '../../kernel/variable-cell.js';

type Context = KernelContext<unknown>;

/** A handle in the form of the op's first output. */
export function handleOutput(context: Context, handle: ResourceHandle): Value {
  const [{ dtype, arg }] = context.op.outputs;
  if (dtype === 'resource') return handle.toTensor();
  const names = fromStrings([2], [handle.container, handle.name]);
  if (!arg.isRef) return names;
  const reference = new VariableCell(handle.name, 'string');
  reference.assign(names);
  return reference;
}

/** The resource that the op's first input names, in either form. */
export function resourceInput<T extends object>(context: Context, kind: ResourceKind): T {
  const [value] = context.values;
  if (value.dtype === 'resource') return context.handle(0).require<T>(kind);
  const names = value instanceof Tensor ? value : value.peek();
  if (names.size !== 2) throw invalidArgument(`a ${kind}'s handle is two strings, not ${formatShape(names.shape)}`);
  const [container, name] = stringsOf(names).map(decodeText);
  const { resources, stepResources } = context.environment;
  return (kind === 'table' ? resources : stepResources).handle(container, name, kind).require<T>(kind);
}

let namesGiven = 0;

export const uniqueName = (label: string): string => `${label}_${namesGiven++}`;

/**
 * A handle to a new resource that no later run needs. It is a pair in either form. The `resource` form owns what it
 * names, so that a long loop stays flat.
 */
export function stepHandle(context: Context, kind: ResourceKind, label: string, resource: object): Value {
  const isOwner = context.op.outputs[0].dtype === 'resource';
  const handle = isOwner
    ? new AnonymousHandle(kind, [], label)
    : context.environment.stepResources.handle('', uniqueName(label), kind);
  handle.resource = resource;
  return isOwner ? Tensor.wrap('resource', [2], [handle, handle]) : handleOutput(context, handle);
}
