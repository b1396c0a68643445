import { StatusError } from '../../core/status.js';
import type { GrpcAddress } from '../../platform/grpc.js';
import { formatDeviceSpec, parseDeviceName } from '../../runtime/devices/name.js';
import { findDevice, registerDevice, unregisterDevice } from '../../runtime/devices/placement.js';
import type { Cluster } from './cluster.js';
import { RemoteDevice, type ClusterState } from './device.js';
import { EagerContext } from './eager-context.js';
import { TaskQueue } from './task-queue.js';

export interface TaskPlace {
  readonly job: string;
  readonly task: string;
  readonly server: GrpcAddress;
}

/** An eager context on each task of a cluster. */
export class ClusterConnection implements Cluster {
  readonly devices: string[] = [];
  readonly #devices: RemoteDevice[] = [];
  readonly #contexts: EagerContext[] = [];
  readonly #queues: TaskQueue[] = [];
  readonly #state: ClusterState = { isClosed: false };

  /** Adds the devices of all the tasks, or of none. */
  static async open(tasks: readonly TaskPlace[], timeoutMs: number | undefined): Promise<Cluster> {
    const connection = new ClusterConnection();
    try {
      for (const { server } of tasks) connection.#contexts.push(new EagerContext(server, timeoutMs));
      const offered = await Promise.all(connection.#contexts.map((context) => context.create()));
      tasks.forEach((task, i) => connection.#add(task, new TaskQueue(connection.#contexts[i]), offered[i]));
      return connection;
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  /** A device takes the job and task that the caller gave, whatever its server calls itself. */
  #add({ job, task }: TaskPlace, queue: TaskQueue, serverNames: readonly string[]): void {
    if (findDevice({ job, task }))
      throw new StatusError('ALREADY_EXISTS', `${formatDeviceSpec({ job, task })} is connected already`);
    this.#queues.push(queue);
    for (const serverName of serverNames) {
      const name = formatDeviceSpec({ ...parseDeviceName(serverName), job, replica: '0', task });
      const device = new RemoteDevice(name, serverName, queue, this.#state);
      this.#devices.push(device);
      this.devices.push(name);
      registerDevice(device);
    }
  }

  #removeDevices(): void {
    this.#state.isClosed = true;
    this.#devices.splice(0).forEach(unregisterDevice);
  }

  close(): void {
    this.#removeDevices();
    for (const context of this.#contexts) void context.close();
  }

  async closeAsync(): Promise<void> {
    if (this.#state.isClosed) return;
    this.#removeDevices();
    await Promise.all(this.#queues.map((queue) => queue.drained));
    await Promise.all(this.#contexts.map((context) => context.close()));
    if (this.#state.unreported) throw this.#state.unreported;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
