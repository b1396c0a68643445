// A thread that ends its process when one case takes too much processor time or memory, or waits for ever.
import { writeSync } from 'node:fs';
import { workerData } from 'node:worker_threads';

const { casesBegun, caps } = workerData;
const TICK_MS = 250;

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function stop(why) {
  writeSync(3, `${JSON.stringify({ stopped: why })}\n`);
  process.kill(process.pid, 'SIGKILL');
}

let watched = { count: -1 };
setInterval(() => {
  const count = Atomics.load(casesBegun, 0);
  if (count !== watched.count) watched = { count, cpu: cpuSeconds(), ticks: 0 };
  if (process.memoryUsage.rss() > caps.residentBytes) stop(`memory: over ${caps.residentBytes} bytes resident`);
  if (cpuSeconds() - watched.cpu > caps.cpuSeconds) stop(`hang: over ${caps.cpuSeconds} s of processor time`);
  if (++watched.ticks * TICK_MS > caps.waitSeconds * 1000) stop(`hang: no end after ${caps.waitSeconds} s`);
}, TICK_MS);
