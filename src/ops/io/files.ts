// Whole files, and their names.
import { withRank } from '../../core/shape.js';
import { invalidArgument } from '../../core/status.js';
import type { Tensor } from '../../core/tensor.js';
import { concatBytes, decodeText, encodeText } from '../../core/text.js';
import { fromStrings, numberOf, stringOf, stringsOf } from '../../core/values.js';
import { shardSuffix } from '../../formats/checkpoint/v2-reader.js';
import { matchingPaths } from '../../formats/glob.js';
import type { ShapeFunction } from '../../kernel/definition.js';
import { implementOp } from '../../kernel/registry.js';

const allScalars: ShapeFunction<unknown> = ({ inputs, outputTypes }) => {
  inputs.forEach(({ shape }, i) => withRank(shape, 0, `input ${i}`));
  return outputTypes.map(() => []);
};

const pathOf = (filename: Tensor): string => decodeText(stringOf(filename, 'filename'));

const suffixed = (basename: Tensor, suffix: string): Tensor =>
  fromStrings([], [concatBytes([stringOf(basename, 'basename'), encodeText(suffix)])]);

implementOp('ReadFile', {
  shape: allScalars,
  kernel: ({ environment }, [filename]) => [fromStrings([], [environment.files.readFile(pathOf(filename))])],
});

implementOp('WriteFile', {
  shape: allScalars,
  kernel({ environment }, [filename, contents]) {
    environment.files.writeFile(pathOf(filename), stringOf(contents, 'contents'));
    return [];
  },
});

implementOp('MatchingFiles', {
  shape({ inputs: [{ shape }] }) {
    if (shape && shape.length > 1) throw invalidArgument('pattern must be a scalar or a vector');
    return [[-1]];
  },
  kernel({ environment }, [patterns]) {
    if (patterns.shape.length > 1) throw invalidArgument('pattern must be a scalar or a vector');
    const paths = stringsOf(patterns).flatMap((pattern) => matchingPaths(environment.files, decodeText(pattern)));
    return [fromStrings([paths.length], paths.sort())];
  },
});

implementOp('ShardedFilename', {
  shape: allScalars,
  kernel: (_, [basename, shard, count]) => [
    suffixed(basename, shardSuffix(numberOf(shard, 'shard'), numberOf(count, 'num_shards'))),
  ],
});

implementOp('ShardedFilespec', {
  shape: allScalars,
  kernel: (_, [basename, count]) => [
    suffixed(basename, shardSuffix(0, numberOf(count, 'num_shards')).replace('00000', '?????')),
  ],
});
