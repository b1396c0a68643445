// What Linux says of the cores that this process may use.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { posix } from 'node:path';
import { findLauncher, localRanks } from './launcher.js';

/** Empty where the system has no such file. */
function readSystemFile(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

function withAncestors(path: string): string[] {
  const parent = posix.dirname(path);
  return parent === path ? [path] : [path, ...withAncestors(parent)];
}

/** The tightest CPU quota, in cores, of the process's control groups and those above them. */
export function cpuQuota(read: (path: string) => string = readSystemFile): number {
  const quotas = [...read('/proc/self/cgroup').matchAll(/^\d+:([^:]*):(.+)$/gm)].flatMap(([, controllers, group]) =>
    withAncestors(group).map((path) => {
      const version1 = (name: string): number => Number(read(posix.join('/sys/fs/cgroup/cpu', path, name)));
      if (controllers.split(',').includes('cpu')) return version1('cpu.cfs_quota_us') / version1('cpu.cfs_period_us');
      if (controllers !== '') return Infinity;
      const [quota, period] = read(posix.join('/sys/fs/cgroup', path, 'cpu.max')).split(' ');
      return Number(quota) / Number(period);
    }),
  );
  // No quota is spelt 'max' or -1, and so comes out as NaN or below zero.
  return Math.min(...quotas.filter((quota) => quota > 0));
}

/**
 * Rounds the quota down, because spinning threads that pass it get the whole process throttled. The ranks of an MPI job
 * on one machine share the cores of their launcher, whether or not it has bound each to some.
 */
export function usableCores(): number {
  const [own, ranks] = [availableParallelism(), localRanks()];
  const shared = Math.min((ranks > 1 && findLauncher()?.cores) || own, cpuQuota());
  return Math.max(1, Math.min(own, Math.floor(shared / ranks)));
}

/** Bytes of data cache at each level, with common sizes where the system does not say. */
export function cacheSizes(): { l1Bytes: number; l2Bytes: number } {
  const caches = [0, 1, 2].map((index) => {
    const read = (name: string): string => readSystemFile(`/sys/devices/system/cpu/cpu0/cache/index${index}/${name}`);
    return { level: Number(read('level')), isCode: read('type') === 'Instruction', kilobytes: parseInt(read('size')) };
  });
  const bytesAt = (level: number, otherwise: number): number =>
    1024 * (caches.find((cache) => cache.level === level && !cache.isCode)?.kilobytes || otherwise);
  return { l1Bytes: bytesAt(1, 32), l2Bytes: bytesAt(2, 512) };
}
