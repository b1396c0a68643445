// The ops that parse examples differ in where their keys come from, and in whether they take a batch.
import { withRank, type PartialShape } from '../../core/shape.js';
import type { Tensor } from '../../core/tensor.js';
import { compareBytes, encodeText } from '../../core/text.js';
import { numbersOf, requireScalar, stringOf, stringsOf } from '../../core/values.js';
import { implementOp, type AttrsOf } from '../../kernel/registry.js';
import { batchOf, featureListShapes, featureShapes, parseFeatureLists, parseFeatures } from './features.js';
import type { Keys, Layout } from './features.js';

const SERIALIZED = 'the serialized input';

/** Takes `count` scalars off the front of `inputs`. */
const takeKeys = (inputs: Tensor[], count: number): Keys =>
  inputs.splice(0, count).map((key) => stringOf(key, 'a key'));
const encodeKeys = (keys: readonly string[]): Keys => keys.map(encodeText);
const areAmong = (keys: Keys, others: Keys): boolean[] =>
  keys.map((key) => others.some((other) => !compareBytes(key, other)));

function exampleLayout(attrs: AttrsOf<'ParseExample' | 'ParseExampleV2' | 'ParseSingleExample'>): Layout {
  return {
    sparseCount: 'Nsparse' in attrs ? attrs.Nsparse : attrs.num_sparse,
    sparseTypes: attrs.sparse_types,
    denseTypes: attrs.Tdense,
    denseShapes: attrs.dense_shapes,
    ...('Ndense' in attrs && { denseCount: attrs.Ndense }),
    ...('ragged_value_types' in attrs && {
      raggedTypes: attrs.ragged_value_types,
      splitTypes: attrs.ragged_split_types,
    }),
  };
}

implementOp('ParseExample', {
  shape({ inputs, attrs }) {
    withRank(inputs[1].shape, 1, 'the names');
    return featureShapes(exampleLayout(attrs), withRank(inputs[0].shape, 1, SERIALIZED));
  },
  kernel({ attrs, environment }, [serialized, names, ...rest]) {
    withRank(serialized.shape, 1, SERIALIZED);
    const keys = [takeKeys(rest, attrs.Nsparse), takeKeys(rest, attrs.Ndense)];
    return parseFeatures({ serialized, names, environment }, exampleLayout(attrs), keys, rest);
  },
});

implementOp('ParseExampleV2', {
  shape: ({ inputs, attrs }) => featureShapes(exampleLayout(attrs), batchOf(inputs[0].shape)),
  kernel: ({ attrs, environment }, [serialized, names, ...rest]) =>
    parseFeatures(
      { serialized, names, environment },
      exampleLayout(attrs),
      rest.slice(0, 3).map(stringsOf),
      rest.slice(3),
    ),
});

implementOp('ParseSingleExample', {
  shape: ({ inputs, attrs }) => featureShapes(exampleLayout(attrs), withRank(inputs[0].shape, 0, SERIALIZED)),
  kernel({ attrs, environment }, [serialized, ...defaults]) {
    requireScalar(serialized, SERIALIZED);
    const keys = [attrs.sparse_keys, attrs.dense_keys].map(encodeKeys);
    return parseFeatures({ serialized, environment }, exampleLayout(attrs), keys, defaults);
  },
});

type SequenceAttrs = AttrsOf<'ParseSequenceExample' | 'ParseSequenceExampleV2' | 'ParseSingleSequenceExample'>;

function contextLayout(attrs: SequenceAttrs): Layout {
  return {
    isContext: true,
    sparseCount: attrs.Ncontext_sparse,
    sparseTypes: attrs.context_sparse_types,
    denseTypes: attrs.Tcontext_dense,
    denseShapes: attrs.context_dense_shapes,
    ...('Ncontext_dense' in attrs
      ? { denseCount: attrs.Ncontext_dense }
      : { raggedTypes: attrs.context_ragged_value_types, splitTypes: attrs.context_ragged_split_types }),
  };
}

function listLayout(attrs: SequenceAttrs): Layout {
  return {
    sparseCount: attrs.Nfeature_list_sparse,
    sparseTypes: attrs.feature_list_sparse_types,
    denseCount: attrs.Nfeature_list_dense,
    denseTypes: attrs.feature_list_dense_types,
    denseShapes: attrs.feature_list_dense_shapes,
    ...('feature_list_ragged_value_types' in attrs && {
      raggedTypes: attrs.feature_list_ragged_value_types,
      splitTypes: attrs.feature_list_ragged_split_types,
    }),
  };
}

const sequenceShapes = (attrs: SequenceAttrs, batch: PartialShape): PartialShape[] => [
  ...featureShapes(contextLayout(attrs), batch),
  ...featureListShapes(listLayout(attrs), batch),
];

implementOp('ParseSequenceExample', {
  shape({ inputs, attrs }) {
    withRank(inputs[1].shape, 1, 'the names');
    return sequenceShapes(attrs, withRank(inputs[0].shape, 1, SERIALIZED));
  },
  kernel({ attrs, environment }, [serialized, names, ...defaults]) {
    withRank(serialized.shape, 1, SERIALIZED);
    const examples = { serialized, names, environment };
    const contextKeys = [attrs.context_sparse_keys, attrs.context_dense_keys].map(encodeKeys);
    const listKeys = [attrs.feature_list_sparse_keys, attrs.feature_list_dense_keys].map(encodeKeys);
    const mayBeMissing = areAmong(listKeys[1], encodeKeys(attrs.feature_list_dense_missing_assumed_empty));
    return [
      ...parseFeatures(examples, contextLayout(attrs), contextKeys, defaults),
      ...parseFeatureLists(examples, listLayout(attrs), listKeys, mayBeMissing),
    ];
  },
});

implementOp('ParseSequenceExampleV2', {
  shape: ({ inputs, attrs }) => sequenceShapes(attrs, batchOf(inputs[0].shape)),
  kernel({ attrs, environment }, [serialized, names, ...rest]) {
    const examples = { serialized, names, environment };
    const keys = rest.splice(0, 6).map(stringsOf);
    const [mayBeMissing, ...defaults] = rest;
    return [
      ...parseFeatures(examples, contextLayout(attrs), keys.slice(0, 3), defaults),
      ...parseFeatureLists(examples, listLayout(attrs), keys.slice(3), Array.from(numbersOf(mayBeMissing), Boolean)),
    ];
  },
});

// This one does not give the lengths of dense feature lists, which would come last.
implementOp('ParseSingleSequenceExample', {
  shape({ inputs, attrs, outputTypes }) {
    withRank(inputs[1].shape, 1, 'the keys that may be missing');
    return sequenceShapes(attrs, withRank(inputs[0].shape, 0, SERIALIZED)).slice(0, outputTypes.length);
  },
  kernel({ attrs, environment, op }, [serialized, optionalKeys, ...rest]) {
    const examples = { serialized: requireScalar(serialized, SERIALIZED), names: rest.pop(), environment };
    const contextKeys = [takeKeys(rest, attrs.Ncontext_sparse), takeKeys(rest, attrs.Ncontext_dense)];
    const listKeys = [takeKeys(rest, attrs.Nfeature_list_sparse), takeKeys(rest, attrs.Nfeature_list_dense)];
    return [
      ...parseFeatures(examples, contextLayout(attrs), contextKeys, rest),
      ...parseFeatureLists(examples, listLayout(attrs), listKeys, areAmong(listKeys[1], stringsOf(optionalKeys))),
    ].slice(0, op.outputs.length);
  },
});
