// Decides where each node of a graph runs. All CPU devices are the host; only plug-ins' devices make a difference.
import { locate, unimplemented } from '../../core/status.js';
import type { Body, BodyNode } from '../../graph/body.js';
import { flowRoleOf } from '../../graph/control-flow.js';
import { describeNode } from '../../graph/names.js';
import { host, type Device } from './device.js';
import { parseDeviceName } from './name.js';
import { offload } from './offload.js';
import { absentDevice, deviceWithKernel, findDevice, isSoftPlacement } from './placement.js';
import { PluginDevice } from './plugin-device.js';

/** These compute nothing, so they stay on the host whatever they ask for. */
const STRUCTURAL_OPS = new Set(['Const', 'NoOp', 'Placeholder', 'PlaceholderV2', 'PlaceholderWithDefault']);

/** Unlike an eager op, a node gives up its task too: files often keep the pins of the cluster that trained them. */
function resolve(name: string): Device {
  const spec = parseDeviceName(name);
  const device = findDevice(spec);
  if (device?.isComposite) throw unimplemented(`a graph cannot run on the composite device ${device.name}`);
  if (!device && !isSoftPlacement()) throw absentDevice(spec);
  return device ?? host;
}

export class Placer {
  readonly #default: Device;
  readonly #devices = new Map<string, Device>();
  #isHostOnly = false;

  /** `device` takes the nodes that ask for none, where it has kernels for them. */
  constructor(device = '') {
    this.#default = device === '' ? host : resolve(device);
  }

  /**
   * `body` itself if all of it runs on the host. Results stay where they were computed if `keepResults`, and are
   * otherwise brought to the host.
   */
  place(body: Body, keepResults: boolean): Body {
    const placed = new Map<BodyNode, PluginDevice<unknown>>();
    for (const node of body.nodes) {
      try {
        const device = node.device ? this.#pinned(node) : this.#unpinned(node, placed);
        if (device instanceof PluginDevice) placed.set(node, device);
      } catch (error) {
        throw locate(error, describeNode(node.name, node.op.type));
      }
    }
    return placed.size && !this.#isHostOnly ? offload(body, placed, keepResults) : body;
  }

  /** The device that compiles, if `body` has nodes for one. */
  compilingDeviceOf(body: Body): Device | undefined {
    if (this.#default.createOptimizer) return this.#default;
    return body.nodes.map((node) => this.requestOf(node)).find((device) => device.createOptimizer);
  }

  /** The device that a node asks for, or else the default. It may lack a kernel for it. */
  requestOf({ device: name }: BodyNode): Device {
    if (name && !this.#devices.has(name)) this.#devices.set(name, resolve(name));
    return name ? this.#devices.get(name)! : this.#default;
  }

  /** True inside `onHost`, which is for what a model runs only once: restoring, initializing and saving. */
  get isHostOnly(): boolean {
    return this.#isHostOnly;
  }

  /** What `action` plans runs on the host, wherever it asks to. */
  onHost<T>(action: () => T): T {
    this.#isHostOnly = true;
    try {
      return action();
    } finally {
      this.#isHostOnly = false;
    }
  }

  #pinned(node: BodyNode): Device {
    const device = this.requestOf(node);
    return isStructural(node) ? host : deviceWithKernel(device, node.op);
  }

  #unpinned(node: BodyNode, placed: ReadonlyMap<BodyNode, Device>): Device {
    if (this.#default === host || isStructural(node) || !this.#default.supports(node.op)) return host;
    // Passing a host value on must not cost a round trip.
    return node.op.type === 'Identity' && !placed.has(node.inputs[0].node) ? host : this.#default;
  }
}

function isStructural({ op }: BodyNode): boolean {
  return STRUCTURAL_OPS.has(op.type) || flowRoleOf(op.type) !== undefined || op.implementation?.routine !== undefined;
}
