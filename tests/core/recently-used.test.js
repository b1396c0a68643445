import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RecentlyUsed } from '../../dist/core/recently-used.js';

test('the value that was used longest ago is dropped, and made again on need', () => {
  const [made, dropped] = [[], []];
  const values = new RecentlyUsed(2, (value) => dropped.push(value));
  const got = [...'abacb'].map((key) => values.get(key, () => `${key}${made.push(key)}`));
  assert.deepEqual(got, ['a1', 'b2', 'a1', 'c3', 'b4']);
  assert.deepEqual(dropped, ['b2', 'a1']);
});
