import assert from 'node:assert/strict';
import { StatusError } from '../../dist/index.js';

/** Asserts that `action` fails with a status code, and with a message that matches. */
export function assertFails(action, code, message = /./) {
  assert.throws(action, (error) => {
    assert.ok(error instanceof StatusError, `not a StatusError: ${error.stack}`);
    assert.equal(error.code, code, error.message);
    assert.match(error.message, message);
    return true;
  });
}
