// What tests/fixtures/ops/image_codecs.jsonl.gz cannot record.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import CRC32 from 'crc-32';
import * as tf from '../../dist/index.js';
import { decodeMessage } from '../../dist/proto/codec.js';
import { readCases } from '../support/op-cases.js';
import { seededRandom } from '../support/random.js';
import { assertFails } from '../support/status.js';

const random = seededRandom(5);
const noise = (shape, dtype) => {
  const length = shape.reduce((a, b) => a * b) * (dtype === 'uint8' ? 1 : 2);
  return tf.Tensor.fromBytes(
    dtype,
    shape,
    Uint8Array.from({ length }, () => random.int(0, 255)),
  );
};

test('EncodePng loses nothing, and encodes each image of a batch', () => {
  for (const dtype of ['uint8', 'uint16']) {
    for (const channels of [1, 2, 3, 4]) {
      const images = noise([2, 3, 5, channels], dtype);
      const files = tf.ops.encodePng(images, { compression: random.int(-1, 9) }).bytes();
      assert.deepEqual(
        files.map((file) => tf.ops.decodePng(file, { dtype }).toJS()),
        images.toJS(),
      );
    }
  }
});

test('ImageSummary stretches floats and marks pixels that are not finite', () => {
  const summaryOf = (images, attrs) =>
    decodeMessage('Summary', tf.ops.imageSummary('seen', images, attrs).bytes()[0]).value.map(({ tag, value }) => [
      tag,
      [...tf.ops.decodePng(value.value.encodedImageString).data()],
    ]);
  const images = tf.tensor([0, 1, 2, -4, 2, NaN, 7, 7, 7], { shape: [3, 1, 3, 1] });
  assert.deepEqual(summaryOf(images, { maxImages: 2 }), [
    ['seen/image/0', [0, 127, 255]],
    ['seen/image/1', [1, 191, 255]],
  ]);
  const bytes = tf.tensor([[[[1, 2, 3]]]], { dtype: 'uint8' });
  assert.deepEqual(summaryOf(bytes, { maxImages: 1 }), [['seen/image', [1, 2, 3]]]);
  assertFails(() => tf.ops.imageSummary('seen', tf.zeros([1, 1, 1, 2])), 'INVALID_ARGUMENT', /channels, not 2/);
});

test('a JPEG that is cut short is recovered as far as it goes', () => {
  const [file] = tf.ops.encodeJpeg(noise([64, 8, 1], 'uint8')).bytes();
  const whole = tf.ops.decodeJpeg(file).data();
  const recovered = tf.ops.decodeJpeg(file.slice(0, -200), { tryRecoverTruncated: true }).data();
  assert.deepEqual(recovered.slice(0, 256), whole.slice(0, 256));
  assert.deepEqual(new Set(recovered.slice(-64)), new Set([128]));
});

test('a progressive JPEG without its last scans is refused, since TensorFlow would estimate them', () => {
  const file = Buffer.from(tf.ops.encodeJpeg(noise([8, 8, 1], 'uint8'), { progressive: true }).bytes()[0]);
  const coarse = Buffer.concat([file.subarray(0, file.lastIndexOf('ffc4', -1, 'hex')), file.subarray(-2)]);
  assertFails(() => tf.ops.decodeJpeg(coarse), 'UNIMPLEMENTED', /lacks some of its scans/);
});

test('a damaged image gives pixels or a clear refusal', () => {
  const cases = readCases(new URL('../fixtures/ops/image_codecs.jsonl.gz', import.meta.url));
  const files = cases.filter(({ op, outputs }) => op.startsWith('Decode') && outputs).map(({ inputs }) => inputs[0]);
  let refused = 0;
  for (let i = 0; i < 600; i++) {
    const [file] = random.pick(files).bytes();
    file[random.int(0, file.length - 1)] ^= 1 << random.int(0, 7);
    try {
      tf.ops.decodeImage(file);
    } catch (error) {
      assert.match(error.code, /INVALID_ARGUMENT|UNIMPLEMENTED/, error.stack);
      refused++;
    }
  }
  assert.ok(refused > 100 && refused < 500, `${refused} were refused`);
});

test('a PNG that has alpha ignores a transparent color', () => {
  for (const channels of [2, 4]) {
    const [file] = tf.ops.encodePng(tf.fill([1, 1, channels], 7, { dtype: 'uint8' })).bytes();
    const chunk = Buffer.from(`0000000${2 * channels}74524e53${'0007'.repeat(channels)}00000000`, 'hex');
    chunk.writeInt32BE(CRC32.buf(chunk.subarray(4, -4)), chunk.length - 4);
    const afterHeader = 33;
    const keyed = Buffer.concat([file.subarray(0, afterHeader), chunk, file.subarray(afterHeader)]);
    assert.deepEqual([...tf.ops.decodePng(keyed, { channels: 4, dtype: 'uint16' }).data()], new Array(4).fill(7 * 257));
  }
});
