// How TensorFlow's names are spelt in `ops`.

/** `ConcatV2` is `concatV2`, and `LSTMBlockCell` is `lstmBlockCell`. */
export const lowerLeading = (name: string): string =>
  name.replace(/^[A-Z]+?(?=[A-Z][a-z]|[^A-Z]|$)/, (capitals) => capitals.toLowerCase());

/** `transpose_b` is `transposeB`, and `DstT` is `dstT`. */
export const camelCase = (name: string): string =>
  lowerLeading(name).replace(/_+(.)/g, (_, letter: string) => letter.toUpperCase());
