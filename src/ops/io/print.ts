import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import { concatBytes, decodeText, encodeText } from '../../core/text.js';
import { scalar, stringOf } from '../../core/values.js';
import { implementOp } from '../../kernel/registry.js';
import { scalarShapes, unchangedShapes } from '../../kernel/shapes.js';
import { print } from '../../platform/print.js';
import { leadingValues } from '../text/format.js';

const FILE_PREFIX = 'file://';

implementOp('Print', {
  shape: unchangedShapes,
  kernel(context, [input, ...data]) {
    const { first_n: limit, message, summarize } = context.attrs;
    const calls = context.state(() => ({ count: 0 }));
    if (limit < 0 || calls.count++ < limit) {
      print('stderr', `${message}${data.map((tensor) => `[${leadingValues(tensor, summarize)}]`).join('')}\n`);
    }
    return [input];
  },
});

implementOp('PrintV2', {
  shape({ inputs }) {
    withRank(inputs[0].shape, 0, 'the input');
    return [];
  },
  kernel({ attrs: { output_stream: stream, end }, environment }, [input]) {
    const text = stringOf(input, 'the input');
    if (stream.startsWith(FILE_PREFIX)) {
      environment.files.append(stream.slice(FILE_PREFIX.length), concatBytes([text, encodeText(end)]));
    } else if (/^(stdout|stderr|log\((info|warning|error)\))$/.test(stream)) {
      print(stream === 'stdout' ? stream : 'stderr', decodeText(text) + end);
    } else {
      throw invalidArgument(`output_stream '${stream}' is not stdout, stderr, log(info|warning|error) or file://PATH`);
    }
    return [];
  },
});

implementOp('Timestamp', {
  shape: scalarShapes,
  kernel: () => [scalar('float64', Date.now() / 1000)],
});
