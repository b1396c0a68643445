// TensorFlow's device names, such as `/job:worker/replica:0/task:1/device:GPU:0`. Any part may be left open.
import { invalidArgument } from '../../core/status.js';

const FIELDS = ['job', 'replica', 'task', 'type', 'index'] as const;

export type DeviceSpec = Readonly<Partial<Record<(typeof FIELDS)[number], string>>>;

const PARTS = [
  /^job:(?<job>\*|[a-zA-Z]\w*)$/,
  /^replica:(?<replica>\*|\d+)$/,
  /^task:(?<task>\*|\d+)$/,
  /^device:(?<type>\*|[a-zA-Z]\w*)(?::(?<index>\*|\d+))?$/,
  /^(?<legacyType>cpu|gpu|CPU|GPU):(?<index>\*|\d+)$/,
];

export function parseDeviceName(name: string): DeviceSpec {
  const malformed = (): never => {
    throw invalidArgument(`'${String(name)}' is not a device name; one looks like '/device:CPU:0'`);
  };
  if (name === '' || name === '/') return {};
  if (typeof name !== 'string' || !name.startsWith('/')) malformed();
  const spec: Record<string, string> = {};
  for (const part of name.slice(1).split('/')) {
    const { legacyType, ...fields } = PARTS.map((pattern) => pattern.exec(part)).find(Boolean)?.groups ?? malformed();
    if (legacyType) spec.type = legacyType.toUpperCase();
    for (const [field, value] of Object.entries(fields)) {
      if (value !== undefined && value !== '*') spec[field] = value.replace(/^0+(?=\d)/, '');
    }
  }
  return spec;
}

export function formatDeviceSpec({ job, replica, task, type, index }: DeviceSpec): string {
  const device = (type ?? index) && `${type ?? '*'}:${index ?? '*'}`;
  return Object.entries({ job, replica, task, device })
    .map(([field, value]) => (value === undefined ? '' : `/${field}:${value}`))
    .join('');
}

export const matchesSpec = (device: DeviceSpec, wanted: DeviceSpec): boolean =>
  FIELDS.every((field) => wanted[field] === undefined || wanted[field] === device[field]);

/** The task alone, without a device in it. */
export const taskOf = ({ job, replica, task }: DeviceSpec): DeviceSpec => ({ job, replica, task });
