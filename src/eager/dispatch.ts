// The path that every eager op takes.
import type { Pullback } from '../autodiff/backprop.js';
import { activeRecordings, recorderOf, withRecordings } from '../autodiff/recording.js';
import { escaped, NOWHERE } from '../autodiff/symbolic.js';
import { currentTrace } from '../autodiff/current-trace.js';
import { computeCompiled } from '../compiler/single-op.js';
import { checkDeadline, currentMeter } from '../core/meter.js';
import { locate } from '../core/status.js';
import { Tensor } from '../core/tensor.js';
import type { BoundOp } from '../kernel/bound-op.js';
import type { Environment } from '../kernel/context.js';
import { toDense } from '../kernel/gradient.js';
import { ResourceStore } from '../kernel/resources.js';
import { dereferenced } from '../kernel/variable-cell.js';
import { disk } from '../platform/disk.js';
import { deviceOf, type Device } from '../runtime/devices/device.js';
import { deviceWithKernel, requireDevice } from '../runtime/devices/placement.js';
import { bindOp, type GivenAttrs } from './bind.js';
import { replayRoutine, runRoutine } from './calls.js';
import { chooseDevice, outsideScope, scopeDevice } from './scope.js';

const environments = new WeakMap<Device, Environment>();

/** Each device has resources of its own. No eager step ever ends, so tensor arrays and stacks last like variables. */
function environmentOf(device: Device): Environment {
  let environment = environments.get(device);
  if (!environment) {
    const resources = new ResourceStore();
    environment = {
      resources,
      stepResources: resources,
      files: disk,
      frameKey: '',
      checkDeadline,
    };
    environments.set(device, environment);
  }
  return environment;
}

function computeOnHost(op: BoundOp, inputs: readonly Tensor[], environment: Environment): Tensor[] {
  if (op.implementation?.routine) return runRoutine(op, inputs, environment);
  const compiled = computeCompiled(op, inputs, environment);
  if (compiled) return compiled;
  return op.compute(inputs, environment).map(dereferenced);
}

/** Runs `op` on a device that is already chosen. This is also how a composite device runs its components. */
export function executeOn(chosen: Device, op: BoundOp, inputs: readonly Tensor[]): Tensor[] {
  const device = deviceWithKernel(chosen, op);
  const environment = environmentOf(device);
  const outputs =
    device.compute?.(op, inputs, environment) ?? currentMeter().during(() => computeOnHost(op, inputs, environment));
  const isOwn = (output: Tensor): boolean => deviceOf(output) === device;
  return device.isComposite || outputs.every(isOwn)
    ? (outputs as Tensor[])
    : outputs.map((output) => device.claim(output));
}

function execute(op: BoundOp, inputs: readonly Tensor[]): Tensor[] {
  const device = chooseDevice(inputs);
  if (device === NOWHERE) throw escaped();
  return scopeDevice() ? outsideScope(() => executeOn(device, op, inputs)) : executeOn(device, op, inputs);
}

/**
 * Every eager op passes through here exactly once, with its literals made tensors, its variables read and its attrs
 * complete. Whatever is to record or replace ops belongs here.
 */
function dispatch(op: BoundOp, inputs: readonly Tensor[]): Tensor[] {
  const [recordings, trace] = [activeRecordings(), currentTrace()];
  // A kernel may give a tensor that exists already, and tapes tell tensors apart by their identity.
  if (!recordings.length && !trace)
    return execute(op, inputs).map((output) => (inputs.includes(output) ? output.alias() : output));
  if (op.implementation?.routine && (trace || recorderOf(inputs))) return replayRoutine(op, inputs);
  const outputs = trace
    ? trace.add(op.type, inputs, op.attrs, (given) => dispatch(op, given))
    : withRecordings([], () => execute(op, inputs)).map((output) => output.alias());
  const step = { inputs: [...inputs], outputs: [...outputs], rule: op };
  for (const recording of recordings) recording.add(step);
  return outputs;
}

/** `executeOp` for inputs that are tensors already. */
export function applyOp(type: string, inputs: readonly Tensor[], attrs?: GivenAttrs): Tensor[] {
  try {
    return dispatch(bindOp(type, inputs, attrs), inputs);
  } catch (error) {
    throw locate(error, type);
  }
}

Tensor.copier = (tensor, name) => {
  const device = requireDevice(name);
  if (currentTrace() || (tensor.device === device.name && tensor.backingDevice === device.name)) return tensor;
  const copy = withRecordings([], () => device.copy(tensor));
  const rule: Pullback = ([gradient]) => [toDense(gradient!).copyTo(tensor.device)];
  if (copy !== tensor)
    for (const recording of activeRecordings()) recording.add({ inputs: [tensor], outputs: [copy], rule });
  return copy;
};
