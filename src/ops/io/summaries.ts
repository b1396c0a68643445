// The ops that make serialized `Summary` messages.
import { mergeShapes } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { decodeText } from '../../core/text.js';
import { fromStrings, numbersOf, stringOf, stringsOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { scalarShapes } from '../../kernel/shapes.js';
import { histogramOf } from '../../numerics/histogram.js';
import { decodeMessage, encodeMessage, type MessageInit } from '../../proto/codec.js';
import { tensorToProto } from '../../proto/tensor-proto.js';

const summaryOf = (value: MessageInit<'Summary'>['value']): Tensor[] => [
  fromStrings([], [encodeMessage('Summary', { value })]),
];
const tagOf = (tag: Tensor): string => decodeText(stringOf(tag, 'the tag'));

implementOp('ScalarSummary', {
  shape: scalarShapes,
  kernel(_, [tags, values]) {
    mergeShapes(tags.shape, values.shape, 'the shapes of the tags and the values');
    const numbers = numbersOf(values);
    return summaryOf(
      stringsOf(tags).map((tag, i) => ({
        tag: decodeText(tag),
        value: { case: 'simpleValue', value: Math.fround(numbers[i]) },
      })),
    );
  },
});

implementOp('HistogramSummary', {
  shape: scalarShapes,
  kernel(_, [name, values]) {
    const [tag, numbers] = [tagOf(name), numbersOf(values)];
    const bad = numbers.find((value) => !Number.isFinite(value));
    if (bad !== undefined) throw invalidArgument(`the histogram '${tag}' cannot hold ${bad}`);
    return summaryOf([{ tag, value: { case: 'histo', value: histogramOf(numbers) } }]);
  },
});

implementOp('MergeSummary', {
  shape: scalarShapes,
  kernel(_, inputs) {
    const values = inputs.flatMap(stringsOf).flatMap((bytes) => decodeMessage('Summary', bytes).value);
    const tags = new Set<string>();
    for (const { tag } of values) {
      if (tag && tags.has(tag)) throw invalidArgument(`the tag '${tag}' is in more than one summary`);
      tags.add(tag);
    }
    return summaryOf(values);
  },
});

implementOp('TensorSummary', {
  shape: scalarShapes,
  kernel: ({ op }, [tensor]) =>
    summaryOf([{ nodeName: op.nodeName, value: { case: 'tensor', value: tensorToProto(tensor) } }]),
});

implementOp('TensorSummaryV2', {
  shape: scalarShapes,
  kernel(_, [tag, tensor, serialized]) {
    const metadata = decodeMessage('SummaryMetadata', stringOf(serialized, 'the metadata'));
    return summaryOf([{ tag: tagOf(tag), metadata, value: { case: 'tensor', value: tensorToProto(tensor) } }]);
  },
});
