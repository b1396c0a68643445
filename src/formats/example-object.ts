// Between plain objects and serialized `tf.Example`s.
import { toTensor, type TensorLike } from '../core/literal.js';
import { recordOf } from '../core/records.js';
import { invalidArgument, locate } from '../core/status.js';
import type { Tensor } from '../core/tensor.js';
import { narrowString } from '../proto/attr-proto.js';
import { decodeExample as readFeatures, encodeExample as writeFeatures, type FeatureType } from './example.js';

/** The type of each feature, by name, as a signature's `features` gives them. */
export type FeatureTypes = Readonly<Record<string, FeatureType>>;
/** Strings are text, or bytes where they are not UTF-8. */
export type FeatureList = number[] | bigint[] | (string | Uint8Array)[];

function featureOf(name: string, value: TensorLike, type: FeatureType | undefined): Tensor<FeatureType> {
  try {
    const tensor = toTensor(value, type ?? ([value].flat()[0] instanceof Uint8Array ? 'string' : undefined));
    if (['float32', 'int64', 'string'].includes(tensor.dtype)) return tensor;
    throw invalidArgument(`a feature holds float32, int64 or string values, not ${tensor.dtype}`);
  } catch (error) {
    throw locate(error, `feature '${name}'`);
  }
}

function unknownFeature(name: string, features: FeatureTypes): Error {
  const names = Object.keys(features).join(', ');
  return invalidArgument(
    `there is no feature '${name}': ${names ? `the features are ${names}` : 'the model parses none'}`,
  );
}

/**
 * Serializes a `tf.Example`. Null values are left out. With `features`, each value takes its feature's type and other
 * names are refused; without, a number is float32 and a bigint int64.
 */
export function encodeExample(
  values: Readonly<Record<string, TensorLike | null | undefined>>,
  features?: FeatureTypes,
): Uint8Array {
  if (typeof values !== 'object' || values === null || Symbol.iterator in values)
    throw invalidArgument('encodeExample takes one object of values by feature name');
  return writeFeatures(
    Object.entries(values).flatMap(([name, value]) => {
      if (features && !Object.hasOwn(features, name)) throw unknownFeature(name, features);
      return value === null || value === undefined ? [] : [[name, featureOf(name, value, features?.[name])] as const];
    }),
  );
}

/** The values of each feature of a serialized `tf.Example`. Those named in `features` must have their type. */
export function decodeExample(bytes: Uint8Array, features?: FeatureTypes): Record<string, FeatureList> {
  if (!(bytes instanceof Uint8Array)) throw invalidArgument('decodeExample takes a Uint8Array');
  const values = recordOf<FeatureList>();
  for (const [name, { dtype, elements }] of readFeatures(bytes)) {
    if (features && Object.hasOwn(features, name) && features[name] !== dtype)
      throw invalidArgument(`feature '${name}' holds ${dtype} values, not ${features[name]}`);
    values[name] = Array.isArray(elements) ? elements.map(narrowString) : ([...elements] as FeatureList);
  }
  return values;
}
