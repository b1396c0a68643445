import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeWav, encodeWav } from '../../dist/formats/wav.js';

const audio = { samples: Float32Array.of(0.5, -0.25, 0, -1), channels: 2, sampleRate: 44100 };
const file = Buffer.from(encodeWav(audio));
const [header, format, data] = [file.subarray(0, 12), file.subarray(20, 36), file.subarray(44)];

function chunk(tag, body) {
  const size = Buffer.alloc(4);
  size.writeUInt32LE(body.length);
  return Buffer.concat([Buffer.from(tag), size, body, Buffer.alloc(body.length % 2)]);
}

test("an editor's own chunks are passed over, also when their length is odd", () => {
  const chunks = [chunk('JUNK', Buffer.alloc(28)), chunk('fmt ', format), chunk('LIST', Buffer.from('INFOx'))];
  assert.deepEqual(decodeWav(Buffer.concat([header, ...chunks, chunk('data', data)])), audio);
});

test('the extensible header is read when it holds PCM, and refused by its real format otherwise', () => {
  const withFormat = (code) => {
    const extensible = Buffer.concat([format, Buffer.alloc(24)]);
    extensible.writeUInt16LE(0xfffe, 0);
    extensible.writeUInt16LE(code, 24);
    return Buffer.concat([header, chunk('fmt ', extensible), chunk('data', data)]);
  };
  assert.deepEqual(decodeWav(withFormat(1)), audio);
  assert.throws(() => decodeWav(withFormat(3)), { code: 'INVALID_ARGUMENT', message: /16-bit PCM.*format 3/ });
});

test('a file that is cut short anywhere is refused', () => {
  for (let length = 0; length < file.length; length++) {
    assert.throws(() => decodeWav(file.subarray(0, length)), { code: 'INVALID_ARGUMENT' });
  }
});
