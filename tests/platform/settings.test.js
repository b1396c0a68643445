import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cpuQuota } from '../../dist/platform/cores.js';

let copies = 0;

/** Settings are fixed once, so each test gets its own copy of the module. */
function freshSettings(environment = {}) {
  Object.assign(process.env, { MILLRACE_BACKEND: '', MILLRACE_THREADS: '', MILLRACE_DEBUG: '' }, environment);
  return import(`../../dist/platform/settings.js?${copies++}`);
}

test('configure comes before the environment, and only before first use', async () => {
  const { configure, settings } = await freshSettings({ MILLRACE_BACKEND: ' WASM', MILLRACE_THREADS: '5' });
  configure({ threads: 3, backend: undefined });
  assert.deepEqual([settings().backend, settings().threads, settings().debug], ['wasm', 3, 0]);
  assert.throws(() => configure({ threads: 1 }), { code: 'FAILED_PRECONDITION' });
});

test('a bad setting is named', async () => {
  const { configure } = await freshSettings();
  for (const [bad, message] of [
    [{ threads: 0 }, /threads must be a whole number/],
    [{ threads: '2' }, /but is '2'/],
    [{ backend: 'gpu' }, /backend must be one of plain, wasm/],
    [{ thread: 2 }, /no setting 'thread'/],
    [null, /takes an object/],
  ])
    assert.throws(() => configure(bad), { code: 'INVALID_ARGUMENT', message });
  for (const name of ['MILLRACE_BACKEND', 'MILLRACE_THREADS', 'MILLRACE_DEBUG']) {
    const { settings } = await freshSettings({ [name]: '1.5' });
    assert.throws(settings, { code: 'INVALID_ARGUMENT', message: new RegExp(`^${name} .*'1.5'`) });
  }
});

test('the CPU quota is the tightest of the control groups above the process', () => {
  const quotaOf = (files) => cpuQuota((path) => files[path] ?? '');
  const version2 = { '/proc/self/cgroup': '0::/a/b', '/sys/fs/cgroup/a/b/cpu.max': 'max 100000' };
  assert.equal(quotaOf({}), Infinity);
  assert.equal(quotaOf(version2), Infinity);
  assert.equal(quotaOf({ ...version2, '/sys/fs/cgroup/a/cpu.max': '250000 100000' }), 2.5);
  const version1 = (quota) => ({
    '/proc/self/cgroup': '4:memory:/a\n2:cpu,cpuacct:/docker/a',
    '/sys/fs/cgroup/cpu/cpu.cfs_quota_us': quota,
    '/sys/fs/cgroup/cpu/cpu.cfs_period_us': '100000',
  });
  assert.equal(quotaOf(version1('300000')), 3);
  assert.equal(quotaOf(version1('-1')), Infinity);
});
