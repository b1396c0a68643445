// The ops that parse their inputs or attrs, on recorded cases with damaged bytes: images, sound, examples, tensors, CSV,
// numbers, base64, Unicode, patterns and einsum equations.
import { executeOp, Tensor } from '../../../dist/index.js';
import { fixture } from '../../support/model-files.js';
import { readCases } from '../../support/op-cases.js';
import { once, parserTarget } from '../parsers/judge.js';
import { mutateBytes, mutateContent, mutateText } from '../parsers/mutate-bytes.js';
import { mutateJpeg, mutatePng } from '../parsers/mutate-containers.js';

export const quickCases = 60;

const FAMILIES = ['image_codecs', 'parsing', 'products', 'signal', 'strings', 'summaries', 'unicode'];
const TEXT_ATTRS = ['equation', 'pattern', 'rewrite', 'template', 'field_delim', 'input_encoding'];

const isText = ({ dtype, size }) => dtype === 'string' && size > 0;
const textAttrsOf = ({ attrs }) => TEXT_ATTRS.filter((name) => name in attrs);

/** For each family, the cases of each op. */
const families = FAMILIES.map((family) =>
  once(() => {
    const byOp = {};
    for (const one of readCases(fixture(`../ops/${family}.jsonl.gz`)))
      if (!one.error && (one.inputs.some(isText) || textAttrsOf(one).length)) (byOp[one.op] ??= []).push(one);
    return Object.values(byOp);
  }),
);

function damaged(bytes, random) {
  if (bytes.includes('PNG') && random.chance(0.85)) return mutatePng(bytes, random);
  if (bytes[0] === 0xff && bytes[1] === 0xd8) return random.pick([mutateJpeg, mutateJpeg, mutateBytes])(bytes, random);
  return mutateContent(bytes, random);
}

export const runCase = parserTarget(({ random, attempt, note }) => {
  const family = random.chance(0.55) ? families[random.pick([0, 0, 1])] : random.pick(families);
  const opCase = random.pick(random.pick(family()));
  const [inputs, attrs] = [[...opCase.inputs], { ...opCase.attrs }];
  const places = inputs.flatMap((input, i) => (isText(input) ? [i] : []));
  const place = random.pick([...places.slice(0, 1), ...places, ...textAttrsOf(opCase)]);
  if (typeof place === 'string') {
    attrs[place] = mutateText(Buffer.from(attrs[place]).toString(), random);
  } else {
    const strings = inputs[place].bytes();
    const at = random.int(0, strings.length - 1);
    strings[at] = damaged(Buffer.from(strings[at]), random);
    inputs[place] = Tensor.fromBytes('string', inputs[place].shape, strings);
  }
  note(opCase.id, place, attrs);
  return attempt(() => executeOp(opCase.op, inputs, attrs));
});
